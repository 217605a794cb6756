//! Joins PTX files as nvlink joins their cubins.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::Path;

use crate::code::Code;
use crate::memory::{Memory, Space};
use crate::syntax::{Definition, Function, Linkage, Token, Tokens, Variable};
use crate::{Result, decode, services};

const FIRST_FUNCTION: u64 = 0x10 << 32;
const FUNCTION_SIZE: u64 = 16;

#[derive(Clone, Copy)]
pub struct Symbol {
    space: Space,
    /// Within its space.
    pub address: u64,
    pub size: usize,
}

impl Symbol {
    pub fn generic(self, memory: &Memory) -> u64 {
        self.address + self.space.base(memory)
    }
}

#[derive(Default)]
pub struct Program {
    /// Each with its file. A function is decoded when it is first called.
    functions: Vec<(usize, Function, OnceCell<Code>)>,
    locals: HashMap<(usize, Token), Symbol>,
    globals: HashMap<Token, (Linkage, Symbol)>,
    real_frames: HashMap<String, usize>,
    pub shared_size: usize,
    /// It is for a GPU before sm_70.
    pub is_in_lockstep: bool,
}

impl Program {
    pub fn join(folder: &Path, real_frames: HashMap<String, usize>, memory: &mut Memory) -> Result<Self> {
        let paths = folder.read_dir().map_err(|error| error.to_string())?.flatten().map(|entry| entry.path());
        let mut paths: Vec<_> = paths.filter(|path| path.extension().is_some_and(|end| end == "ptx")).collect();
        paths.sort();
        let mut texts = Vec::new();
        for path in paths {
            texts.push(std::fs::read_to_string(&path).map_err(|error| format!("{}: {error}", path.display()))?);
        }
        texts.push(services::ptx());
        let is_in_lockstep =
            texts.iter().any(|text| text.contains("\n.target sm_5") || text.contains("\n.target sm_6"));
        let (mut program, mut variables) = (Self { real_frames, is_in_lockstep, ..Self::default() }, Vec::new());
        let drivers_file = texts.len() - 1;
        for (file, text) in texts.into_iter().enumerate() {
            for (mut linkage, definition) in Tokens::of(text).definitions()? {
                let (name, symbol) = match definition {
                    Definition::Function(function)
                        if file != drivers_file && services::is_drivers_name(function.name) =>
                    {
                        return Err(format!(
                            "ordinary code is defined as {}, which ptxas calls as the driver's",
                            function.name
                        ));
                    }
                    Definition::Function(function) => {
                        if function.name.strip_prefix("own$").is_some_and(|drivers| function.body.0.contains(&drivers))
                        {
                            linkage = Linkage::Weakest;
                        }
                        for statement in function.body.0.split(|&token| token == ";") {
                            if let [".shared", rest @ ..] = statement {
                                let variable = Tokens(rest).variable()?;
                                let symbol = program.place_variable(Space::Shared, &variable, memory)?;
                                program.define(file, Linkage::Local, variable.name, symbol)?;
                            }
                        }
                        (function.name, program.place_function(file, function))
                    }
                    Definition::Variable(space, variable) => {
                        let (name, symbol) = (variable.name, program.place_variable(space, &variable, memory)?);
                        variables.push((file, symbol, variable));
                        (name, symbol)
                    }
                    Definition::Alias { name, target } => {
                        program.define(file, Linkage::Visible, name, program.find(file, target)?)?;
                        continue;
                    }
                };
                program.define(file, linkage, name, symbol)?;
            }
        }
        for (file, symbol, Variable { element, mut initialiser, .. }) in variables {
            let values = initialiser.list("{", "}").unwrap_or_else(|| initialiser.items().collect());
            for (index, value) in values.into_iter().enumerate() {
                let bytes = program.evaluate(file, value, memory)?.to_le_bytes();
                let place = memory.at(symbol.generic(memory) + (index * element) as u64, element)?;
                // SAFETY: `at` has checked the place.
                unsafe { place.copy_from(bytes[..element].as_ptr(), element) };
            }
        }
        Ok(program)
    }

    pub fn exported(&self, name: &str) -> Result<Symbol> {
        self.globals.get(name).map(|global| global.1).ok_or_else(|| format!("undefined symbol {name}"))
    }

    /// What `name` means in a file.
    pub fn find(&self, file: usize, name: Token) -> Result<Symbol> {
        self.locals.get(&(file, name)).map_or_else(|| self.exported(name), |symbol| Ok(*symbol))
    }

    pub fn code_at(&self, address: u64, memory: &Memory) -> Result<&Code> {
        let index = address.wrapping_sub(FIRST_FUNCTION) / FUNCTION_SIZE;
        let found = self.functions.get(index as usize).filter(|_| address.is_multiple_of(FUNCTION_SIZE));
        let (file, function, code) = found.ok_or_else(|| format!("call of {address:#x}, which is no function"))?;
        if let Some(code) = code.get() {
            return Ok(code);
        }
        let decoded = decode::function(function, &|name| self.find(*file, name), memory)?;
        let real_frame = self.real_frames.get(function.name).copied().unwrap_or(0);
        Ok(code.get_or_init(|| Code { real_frame, ..decoded }))
    }

    fn place_function(&mut self, file: usize, function: Function) -> Symbol {
        let address = FIRST_FUNCTION + FUNCTION_SIZE * self.functions.len() as u64;
        self.functions.push((file, function, OnceCell::new()));
        Symbol { space: Space::Generic, address, size: 0 }
    }

    fn place_variable(&mut self, space: Space, variable: &Variable, memory: &mut Memory) -> Result<Symbol> {
        let Variable { size, alignment, .. } = *variable;
        let address = if space == Space::Shared {
            self.shared_size = self.shared_size.next_multiple_of(alignment) + size;
            (self.shared_size - size) as u64
        } else {
            memory.reserve(size as u64, alignment as u64)? - space.base(memory)
        };
        Ok(Symbol { space, address, size })
    }

    fn define(&mut self, file: usize, linkage: Linkage, name: Token, symbol: Symbol) -> Result<()> {
        match (linkage, self.globals.get(name)) {
            (Linkage::Local, _) => _ = self.locals.insert((file, name), symbol),
            (Linkage::Visible, Some((Linkage::Visible, _))) => return Err(format!("duplicate symbol {name}")),
            (_, Some((held, _))) if *held >= linkage => {}
            _ => _ = self.globals.insert(name, (linkage, symbol)),
        }
        Ok(())
    }

    /// One element of an initialiser: `7`, `name+8`, `generic(name)+8`, or a byte of one such as `0xFF00(name)`.
    fn evaluate(&self, file: usize, mut text: Tokens, memory: &Memory) -> Result<u64> {
        if text.starts_with_number() {
            let number = text.number()?;
            return Ok(match text.eat("(") {
                true => (self.evaluate(file, text.until(")"), memory)? & number) >> number.trailing_zeros(),
                false => number,
            });
        }
        let address = match text.take() {
            "generic" if text.eat("(") => self.find(file, text.until(")").take())?.generic(memory),
            name => self.find(file, name)?.address,
        };
        Ok(address.wrapping_add(text.offset()?))
    }
}

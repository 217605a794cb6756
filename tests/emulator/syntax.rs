//! PTX text as tokens, and its declarations. ptxas has accepted the text, so little is checked.

use crate::Result;
use crate::memory::Space;
use crate::number::Type;

pub type Token = &'static str;

#[derive(Clone, Copy, Default)]
pub struct Tokens(pub &'static [Token]);

/// A variable, a parameter or a register.
pub struct Variable {
    pub name: Token,
    pub element: usize,
    pub size: usize,
    pub alignment: usize,
    pub initialiser: Tokens,
}

pub struct Function {
    pub name: Token,
    pub results: Vec<Variable>,
    pub parameters: Vec<Variable>,
    pub body: Tokens,
}

pub enum Definition {
    Variable(Space, Variable),
    Function(Function),
    Alias { name: Token, target: Token },
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Linkage {
    Local,
    /// It only calls the driver's function. gpuroot has any other definition win.
    Weakest,
    Weak,
    Visible,
}

impl Tokens {
    pub fn of(text: String) -> Self {
        let (mut text, mut tokens) = (&*text.leak(), Vec::new());
        let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_$%.".contains(byte);
        while let Some(first) = text.bytes().next() {
            let through = |end: &str| text[1..].find(end).map_or(text.len(), |at| 1 + at + end.len());
            let mut length = text.bytes().take_while(is_word).count().max(1);
            if text.starts_with("//")
                || [".version", ".target", ".address_size", ".file", ".loc"].contains(&&text[..length])
            {
                length = through("\n");
            } else if text.starts_with("/*") {
                length = through("*/");
            } else if first == b'"' {
                length = through("\"");
            } else if !first.is_ascii_whitespace() {
                tokens.push(&text[..length]);
            }
            text = &text[length..];
        }
        Self(tokens.leak())
    }

    pub fn peek(&self) -> Token {
        self.0.first().copied().unwrap_or_default()
    }

    pub fn take(&mut self) -> Token {
        self.0.split_off_first().copied().unwrap_or_default()
    }

    pub fn eat(&mut self, token: &str) -> bool {
        self.peek() == token && !self.take().is_empty()
    }

    /// Takes what precedes the next `end` that is outside all brackets, and drops that.
    pub fn until(&mut self, end: &str) -> Self {
        let mut depth = 0;
        let length = self.0.iter().position(|&token| {
            let found = depth == 0 && token == end;
            depth += i32::from(matches!(token, "(" | "{" | "[")) - i32::from(matches!(token, ")" | "}" | "]"));
            found
        });
        let (taken, rest) = self.0.split_at(length.unwrap_or(self.0.len()));
        self.0 = rest.get(1..).unwrap_or_default();
        Self(taken)
    }

    /// The items between commas.
    pub fn items(mut self) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || (!self.0.is_empty()).then(|| self.until(",")))
    }

    /// Takes a list in brackets, if one comes next.
    pub fn list(&mut self, open: &str, close: &str) -> Option<Vec<Self>> {
        self.eat(open).then(|| self.until(close).items().collect())
    }

    pub fn starts_with_number(&self) -> bool {
        self.peek().starts_with(|first: char| first == '-' || first.is_ascii_digit())
    }

    /// An integer, or the bits of a float.
    pub fn number(&mut self) -> Result<u64> {
        if self.eat("-") {
            return self.number().map(u64::wrapping_neg);
        }
        let text = self.take().trim_end_matches('U');
        let value = match text.split_at_checked(2) {
            Some(("0x" | "0X" | "0f" | "0F" | "0d" | "0D", digits)) => u64::from_str_radix(digits, 16),
            _ => text.parse(),
        };
        value.map_err(|_| format!("cannot read the number `{text}`"))
    }

    /// What is added to a name, if anything.
    pub fn offset(&mut self) -> Result<u64> {
        if self.eat("+") || self.peek() == "-" { self.number() } else { Ok(0) }
    }

    /// Reads all of `.align 8 .b8 name[24] = {...}`.
    pub fn variable(mut self) -> Result<Variable> {
        let (mut element, mut count, mut alignment) = (0, 1, 1);
        while self.peek().starts_with('.') {
            match self.take() {
                ".align" => alignment = self.number()? as usize,
                word => element = Type::named(&word[1..]).map_or(element, Type::bytes),
            }
        }
        let name = self.take();
        while self.eat("[") {
            count *= self.until("]").number()? as usize;
        }
        self.eat("=");
        Ok(Variable { name, element, size: element * count, alignment: alignment.max(element), initialiser: self })
    }

    /// All that a file defines.
    pub fn definitions(mut self) -> Result<Vec<(Linkage, Definition)>> {
        let (mut definitions, mut linkage) = (Vec::new(), Linkage::Local);
        while !self.0.is_empty() {
            let definition = match self.take() {
                word @ (".visible" | ".weak" | ".common") => {
                    linkage = if word == ".visible" { Linkage::Visible } else { Linkage::Weak };
                    continue;
                }
                word @ (".extern" | ".pragma" | ".section") => {
                    if word == ".section" {
                        self.until("{");
                    }
                    self.until(if word == ".section" { "}" } else { ";" });
                    None
                }
                ".func" | ".entry" => self.function()?.map(Definition::Function),
                ".alias" => Some(Definition::Alias { name: self.until(",").take(), target: self.until(";").take() }),
                word => {
                    let space = Space::named(&word[1..]).ok_or(format!("unknown directive `{word}`"))?;
                    Some(Definition::Variable(space, self.until(";").variable()?))
                }
            };
            definitions.extend(definition.map(|definition| (linkage, definition)));
            linkage = Linkage::Local;
        }
        Ok(definitions)
    }

    /// None for a mere declaration.
    fn function(&mut self) -> Result<Option<Function>> {
        let (results, name, parameters) = (self.parameters()?, self.take(), self.parameters()?);
        while !matches!(self.peek(), "{" | ";" | "") {
            self.take();
        }
        Ok((self.take() == "{").then(|| Function { name, results, parameters, body: self.until("}") }))
    }

    fn parameters(&mut self) -> Result<Vec<Variable>> {
        self.list("(", ")").into_iter().flatten().map(Self::variable).collect()
    }
}

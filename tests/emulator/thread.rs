//! Runs a grid: one block after another, whose threads take turns whenever one sleeps or meets a barrier.

use std::sync::atomic::{Ordering, fence};

use crate::Result;
use crate::code::*;
use crate::memory::{Cell, JUNK, Memory, Space};
use crate::program::Program;

/// What a call takes of the stack besides its variables. On a GPU, saved registers take more.
const CALL_COST: usize = 16;
const FRAMES_SHOWN: usize = 12;

/// The memory that one thread sees.
pub struct View<'a> {
    pub memory: &'a mut Memory,
    shared: &'a mut [u8],
    local: &'a mut [u8],
}

impl View<'_> {
    #[inline(always)]
    pub fn cell(&mut self, mut space: Space, mut address: u64, size: usize, alignment: usize) -> Result<Cell> {
        if space == Space::Generic {
            space = Space::of(address);
            address -= space.base(self.memory);
        }
        let within = |bytes: &mut [u8], name| {
            let part = bytes.get_mut(address as usize..(address as usize).wrapping_add(size));
            part.map(<[u8]>::as_mut_ptr).ok_or_else(|| format!("illegal {name} address {address:#x}"))
        };
        let pointer = match space {
            Space::Local => within(self.local, "local")?,
            Space::Shared => within(self.shared, "shared")?,
            _ => self.memory.at(address.wrapping_add(space.base(self.memory)), size)?,
        };
        if address as usize & (alignment - 1) != 0 {
            return Err(format!("misaligned address {address:#x}"));
        }
        // SAFETY: just checked; the host's allocator aligns each space for any scalar.
        Ok(unsafe { Cell::new(pointer, size) })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Ready,
    AtBarrier,
    Ended,
}

struct Frame<'a> {
    code: &'a Code,
    next: usize,
    /// Where its registers start among the thread's.
    registers: usize,
}

struct Thread<'a> {
    position: Position,
    state: State,
    frames: Vec<Frame<'a>>,
    registers: Vec<u64>,
}

pub fn launch(
    program: &Program,
    memory: &mut Memory,
    kernel: &Code,
    arguments: &[&[u8]],
    (blocks, threads): (u32, u32),
    stack_size: usize,
) -> Result<()> {
    let mut stacks = vec![vec![JUNK; stack_size]; threads as usize];
    for block in 0..blocks {
        let (shared, mut team) = (&mut vec![JUNK; program.shared_size], Vec::new());
        for (thread, stack) in (0..).zip(&mut stacks) {
            let position = Position { thread, threads, block, blocks };
            let mut thread = Thread { position, state: State::Ready, frames: Vec::new(), registers: Vec::new() };
            let frame = thread.enter(kernel, stack_size)?;
            for (slot, bytes) in kernel.parameters.iter().zip(arguments) {
                stack[frame + slot.offset..][..slot.size].copy_from_slice(bytes);
            }
            team.push((thread, stack));
        }
        while !team.is_empty() {
            let all_wait = team.iter().all(|(thread, _)| thread.state == State::AtBarrier);
            for (thread, local) in team.iter_mut().filter(|(thread, _)| all_wait || thread.state == State::Ready) {
                let outcome = thread.run(program, &mut View { memory, shared, local });
                thread.state = outcome.map_err(|error| error + &thread.backtrace())?;
            }
            team.retain(|(thread, _)| thread.state != State::Ended);
            if team.iter().any(|(thread, _)| thread.state == State::Ready) {
                std::thread::yield_now();
            }
        }
    }
    Ok(())
}

impl<'a> Thread<'a> {
    /// Makes a frame below `top`, and returns its address.
    fn enter(&mut self, code: &'a Code, top: usize) -> Result<usize> {
        let frame = top.checked_sub(code.frame_size + CALL_COST).ok_or("stack overflow")? & !(code.frame_alignment - 1);
        let registers = self.frames.last().map_or(0, |caller| caller.registers + caller.code.registers);
        self.registers.resize(self.registers.len().max(registers + code.registers), u64::from_ne_bytes([JUNK; 8]));
        for (register, value) in [(ZERO, 0), (FRAME, frame), (STACK, frame)] {
            self.registers[registers + register] = value as u64;
        }
        self.frames.push(Frame { code, next: 0, registers });
        Ok(frame)
    }

    fn frame_address(&self, frame: &Frame) -> usize {
        self.registers[frame.registers + FRAME] as usize
    }

    fn run(&mut self, program: &'a Program, view: &mut View) -> Result<State> {
        loop {
            let (action, operand) = self.run_within_function(view)?;
            let current = self.frames.last().unwrap();
            let (code, frame) = (current.code, self.frame_address(current));
            match action {
                Action::Call { results, arguments } => {
                    let callee = program.code_at(operand, view.memory)?;
                    let same =
                        |a: &[Slot], b: &[Slot]| a.iter().map(|slot| slot.size).eq(b.iter().map(|slot| slot.size));
                    if !same(arguments, &callee.parameters) || !same(results, &callee.results) {
                        return Err(format!("the call does not match the parameters of {}", callee.name));
                    }
                    let top = (self.registers[current.registers + STACK] as i64).max(0);
                    let inner = self.enter(callee, top as usize)?;
                    pass(view.local, (frame, arguments), (inner, &callee.parameters));
                }
                Action::Return if self.frames.len() > 1 => {
                    self.frames.pop();
                    let caller = self.frames.last().unwrap();
                    if let Action::Call { results, .. } = &caller.code.instructions[caller.next - 1].action {
                        pass(view.local, (frame, &code.results), (self.frame_address(caller), results));
                    }
                }
                Action::Return | Action::Exit => return Ok(State::Ended),
                Action::Sleep => return Ok(State::Ready),
                Action::Barrier => return Ok(State::AtBarrier),
                _ => return Err("trap".into()),
            }
        }
    }

    /// Stops at an action that leaves the function or the turn, and returns it with its first operand.
    fn run_within_function(&mut self, view: &mut View) -> Result<(&'a Action, u64)> {
        let frame = self.frames.last_mut().unwrap();
        let (code, registers) = (frame.code, &mut self.registers[frame.registers..]);
        loop {
            let Instruction { guard, action, target, operands } = &code.instructions[frame.next];
            frame.next += 1;
            if (registers[guard.0] & 1 != 0) != guard.1 {
                continue;
            }
            let read = |index: usize| registers[operands[index].0].wrapping_add(operands[index].1);
            let first = read(0);
            let mut cell = |access: &Access| view.cell(access.space, first, access.ty.bytes(), access.alignment);
            match action {
                Action::Compute(operation) => registers[*target] = operation([first, read(1), read(2), read(3)]),
                Action::Load(access) => registers[*target] = access.ty.extend(cell(access)?.get()),
                Action::Store(access) => cell(access)?.set(read(1)),
                Action::Atomic(access, operation) => {
                    let cell = cell(access)?;
                    let old = cell.get();
                    cell.set(operation([old, read(1), read(2), 0]));
                    registers[*target] = old;
                }
                Action::Special(value) => registers[*target] = value(self.position),
                Action::Service(service) => registers[*target] = service(view, [first, read(1), read(2), read(3)])?,
                Action::Jump(targets) => frame.next = *targets.get(first as u32 as usize).ok_or("jump past a table")?,
                Action::Fence => fence(Ordering::SeqCst),
                Action::CheckAlone => {
                    let lanes =
                        u32::MAX >> 32u32.saturating_sub(self.position.threads - self.position.thread / 32 * 32);
                    if first as u32 & lanes != 1 << (self.position.thread % 32) {
                        return Err("threads cannot cooperate as a warp here".into());
                    }
                }
                _ => return Ok((action, first)),
            }
        }
    }

    fn backtrace(&self) -> String {
        let line = |Frame { code, next, .. }: &Frame| {
            format!("\n  `{}` in {}", code.statements[next - 1].0.join(" "), code.name)
        };
        self.frames.iter().rev().take(FRAMES_SHOWN).map(line).collect()
    }
}

/// Copies parameters from one frame to another.
fn pass(stack: &mut [u8], (from, sources): (usize, &[Slot]), (to, targets): (usize, &[Slot])) {
    for (source, target) in sources.iter().zip(targets) {
        stack.copy_within(from + source.offset..from + source.offset + source.size, to + target.offset);
    }
}

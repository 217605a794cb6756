//! How much stack the kernels of a linked cubin need.

use object::{Object, ObjectSymbol};
use rustc_hash::FxHashMap;

use super::cubin::{self, Figure};
use super::elf::Elf;

/// The linker defines this in an image whose frames may grow as it runs, of which nvlink keeps no record.
pub const DYNAMIC_MARK: &str = "__gpuroot_dynamic_stack";

/// What the driver gives a thread by itself. Its own functions fit in that.
pub const DRIVERS_STACK: u64 = 1024;

/// In bytes for each thread.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct StackNeed {
    /// The deepest chain of calls that repeats no function.
    pub known: u64,
    /// Whether that is all: there is no recursion, `alloca` or variable-length array.
    pub is_bounded: bool,
    /// The most that one more level of recursion adds.
    pub level: u64,
}

impl StackNeed {
    pub fn of(image: &Elf) -> Self {
        let deepest = cubin::figures(image, Figure::Stack).into_values().max().unwrap_or(0);
        if deepest != u32::MAX {
            let is_bounded = !image.symbols().any(|symbol| symbol.name() == Ok(DYNAMIC_MARK));
            return Self { known: deepest.into(), is_bounded, level: 0 };
        }
        let mut callees: FxHashMap<usize, Vec<usize>> = FxHashMap::default();
        cubin::calls(image)
            .direct
            .into_iter()
            .for_each(|(caller, callee)| callees.entry(caller).or_default().push(callee));
        Self::of_recursive(&cubin::figures(image, Figure::Frame), &callees)
    }

    /// Without a stack of our own to overflow, as a chain of calls may be very long.
    fn of_recursive(frames: &FxHashMap<usize, u32>, callees: &FxHashMap<usize, Vec<usize>>) -> Self {
        enum State {
            /// So many bytes lie above its frame.
            Open(u64),
            /// It needs so many, with its callees.
            Done(u64),
        }
        let frame = |function| frames.get(&function).copied().map_or(0, u64::from);
        let callees = |function| callees.get(&function).into_iter().flatten().copied();
        let (mut need, mut states) = (Self::default(), FxHashMap::default());
        let mut pending: Vec<_> = frames.keys().map(|&function| (function, Some(0))).collect();
        pending.sort_unstable();
        while let Some((function, above)) = pending.pop() {
            match (above, states.get(&function)) {
                (Some(above), None) => {
                    states.insert(function, State::Open(above));
                    pending.push((function, None));
                    pending.extend(callees(function).map(|callee| (callee, Some(above + frame(function)))));
                }
                (Some(above), Some(State::Open(before))) => need.level = need.level.max(above - before),
                (Some(_), Some(State::Done(_))) => {}
                (None, _) => {
                    let below = |callee| if let Some(&State::Done(bytes)) = states.get(&callee) { bytes } else { 0 };
                    let bytes = frame(function) + callees(function).map(below).max().unwrap_or(0);
                    need.known = need.known.max(bytes);
                    states.insert(function, State::Done(bytes));
                }
            }
        }
        need
    }

    /// What to give each thread: all that it needs if that is known, and otherwise at least `ample`.
    pub fn bytes(self, ample: u64) -> u64 {
        const ROOM_TO_RECURSE: u64 = 8 << 10;
        let bytes = if self.is_bounded { self.known + DRIVERS_STACK } else { ample.max(self.known + ROOM_TO_RECURSE) };
        bytes.next_multiple_of(DRIVERS_STACK)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_frame_counts_under_recursion_too() {
        let frames = [(1, 8), (2, 100), (3, 40), (4, 200_000)].into_iter().collect();
        let callees = [(1, vec![2]), (2, vec![3, 4]), (3, vec![2])].into_iter().collect();
        let need = StackNeed::of_recursive(&frames, &callees);
        assert!((200_108..=200_148).contains(&need.known) && need.level == 140 && !need.is_bounded, "{need:?}");
        assert!(need.bytes(64 << 10) > 200_148);
    }
}

//! The instructions in which the lanes of a warp work together.

use crate::number::Type;

pub const LANES: u32 = 32;

#[derive(Clone, Copy, PartialEq)]
pub enum Collective {
    /// The lanes that happen to arrive together.
    Active,
    Sync,
    Ballot,
    Any,
    All,
    Match(Type),
    Index,
    Up,
    Down,
    Butterfly,
}

impl Collective {
    pub fn named(name: &str, mode: &str, ty: Type) -> Option<Self> {
        Some(match (name, mode) {
            ("vote", "ballot") => Self::Ballot,
            ("vote", "any") => Self::Any,
            ("vote", "all") => Self::All,
            ("match", "any") => Self::Match(ty),
            ("shfl", "idx") => Self::Index,
            ("shfl", "up") => Self::Up,
            ("shfl", "down") => Self::Down,
            ("shfl", "bfly") => Self::Butterfly,
            _ => return None,
        })
    }

    /// The result for `lane`, given each lane that takes part with its operands. The first operand is the mask.
    pub fn result(self, lane: u32, [_, own, offset, limits]: [u64; 4], group: &[(u32, [u64; 4])]) -> u64 {
        let lanes_where = |holds: &dyn Fn(u64) -> bool| -> u64 {
            group.iter().filter(|(_, operands)| holds(operands[1])).map(|(lane, _)| 1 << lane).sum()
        };
        let (lane, offset, segment) = (i64::from(lane), offset as i64 & 31, limits as i64 >> 8 & 31);
        let limit = lane & segment | limits as i64 & 31 & !segment;
        let source = match self {
            Self::Active | Self::Sync => return lanes_where(&|_| true),
            Self::Ballot => return lanes_where(&|vote| vote & 1 == 1),
            Self::Any => return (lanes_where(&|vote| vote & 1 == 1) != 0).into(),
            Self::All => return (lanes_where(&|vote| vote & 1 == 0) == 0).into(),
            Self::Match(ty) => return lanes_where(&|value| ty.extend(value) == ty.extend(own)),
            Self::Index => lane & segment | offset & !segment,
            Self::Up => lane - offset,
            Self::Down => lane + offset,
            Self::Butterfly => lane ^ offset,
        };
        let is_in_range = if self == Self::Up { source >= limit } else { source <= limit };
        group
            .iter()
            .find(|(lane, _)| is_in_range && i64::from(*lane) == source)
            .map_or(own, |(_, operands)| operands[1])
    }
}

//! Refuses a plain read of what another thread has written, unless a release and an acquire lie between the two.
//!
//! On a GPU such a read may get an old value from the multiprocessor's own cache. Any release of the writer and any
//! later acquire of the reader will do here, whatever they are of.

use std::collections::HashMap;

use crate::Result;
use crate::code::Position;
use crate::operations::Modifiers;

#[derive(Clone, Copy, Default)]
pub struct Order {
    pub acquires: bool,
    pub releases: bool,
    /// It reaches beyond the block.
    pub is_wide: bool,
}

impl Order {
    pub fn full(is_wide: bool) -> Self {
        Self { acquires: true, releases: true, is_wide }
    }

    /// `None` if the instruction names neither an order nor a scope.
    pub fn take(modifiers: &mut Modifiers) -> Option<Self> {
        let order = modifiers.one_of(&["volatile", "relaxed", "acquire", "release", "acq_rel", "sc"]);
        let scope = modifiers.one_of(&["cta", "cluster", "gpu", "gl", "sys"]);
        let is = |word| order == Some(word) || matches!(order, Some("acq_rel" | "sc"));
        order.or(scope).map(|_| Self {
            acquires: is("acquire"),
            releases: is("release"),
            is_wide: scope != Some("cta"),
        })
    }
}

type Time = u64;
/// A block, and a thread in it.
type Id = (u32, u32);

#[derive(Default)]
pub struct History {
    now: Time,
    writes: HashMap<u64, (Id, Time)>,
    releases: HashMap<Id, Vec<Time>>,
    wide_releases: HashMap<u32, Vec<Time>>,
    acquired: HashMap<Id, Time>,
    widely_acquired: HashMap<u32, Time>,
}

fn first_from(times: Option<&Vec<Time>>, earliest: Time) -> Option<Time> {
    times.and_then(|times| times.get(times.partition_point(|&time| time < earliest)).copied())
}

impl History {
    pub fn synchronise(&mut self, at: Position, order: Order) {
        self.now += 1;
        if order.acquires {
            self.acquired.insert((at.block, at.thread), self.now);
            self.widely_acquired.extend(order.is_wide.then_some((at.block, self.now)));
        }
        if order.releases {
            self.releases.entry((at.block, at.thread)).or_default().push(self.now);
            self.wide_releases.entry(at.block).or_default().extend(order.is_wide.then_some(self.now));
        }
    }

    pub fn write(&mut self, at: Position, address: u64) {
        self.now += 1;
        self.writes.insert(address, ((at.block, at.thread), self.now));
    }

    pub fn read(&self, at: Position, address: u64) -> Result<()> {
        let reader = (at.block, at.thread);
        let Some(&(writer, written)) = self.writes.get(&address).filter(|(writer, _)| *writer != reader) else {
            return Ok(());
        };
        let mut released = first_from(self.releases.get(&writer), written);
        let mut acquired = self.acquired.get(&reader).copied();
        if writer.0 != at.block {
            released = released.and_then(|time| first_from(self.wide_releases.get(&writer.0), time));
            acquired = acquired.min(self.widely_acquired.get(&at.block).copied());
        }
        if released.zip(acquired).is_some_and(|(released, acquired)| released < acquired) {
            return Ok(());
        }
        Err(format!("unordered read of what thread {} of block {} has written", writer.1, writer.0))
    }
}

//! Runs a grid: one block after another, whose threads take turns at each atomic access, sleep and meeting.
//!
//! Between two meetings one lane runs ahead of the rest of its warp, as it may from sm_70. Before sm_70 a warp runs one
//! group of lanes until it stops, and of a group that splits, those furthest behind. A lane that spins keeps all others
//! waiting.

use crate::Result;
use crate::code::{Code, Position};
use crate::memory::{JUNK, Memory};
use crate::order::{History, Order};
use crate::program::Program;
use crate::thread::{State, Thread, View};
use crate::warp::{Collective, LANES};

/// Frames here hold parameters too, which a GPU has in registers.
const SPARE_STACK: usize = 64 << 10;
/// After so many turns in which no thread has changed memory or slept, none ever will.
const MOST_IDLE_ROUNDS: usize = 100_000;

pub fn launch(
    program: &Program,
    memory: &mut Memory,
    kernel: &Code,
    arguments: &[&[u8]],
    (blocks, threads): (u32, u32),
    stack_limit: usize,
) -> Result<()> {
    let mut stacks = vec![vec![JUNK; (4 * stack_limit + SPARE_STACK).next_multiple_of(16)]; threads as usize];
    let mut history = (blocks > 1 || threads > 1).then(History::default);
    for block in 0..blocks {
        let start = |(thread, stack): (u32, &mut Vec<u8>)| {
            Thread::new(Position { thread, threads, block, blocks }, kernel, arguments, stack, stack_limit)
        };
        let mut team = (0..).zip(&mut stacks).map(start).collect::<Result<Vec<_>>>()?;
        let (shared, mut idle_rounds) = (&mut vec![JUNK; program.shared_size], 0);
        let mut ran_last = vec![false; threads as usize];
        while let Some(unfinished) = team.iter().position(|thread| thread.state != State::Ended) {
            let mut has_progress = false;
            for (warp, stacks) in team.chunks_mut(LANES as usize).zip(stacks.chunks_mut(LANES as usize)) {
                let ready = || warp.iter().filter(|thread| thread.state == State::Ready && program.is_in_lockstep);
                let current = ready().filter(|thread| ran_last[thread.position.thread as usize]);
                let hindmost = current.map(Thread::standing).min().or_else(|| ready().map(Thread::standing).min());
                for (thread, local) in warp.iter_mut().zip(stacks) {
                    let runs = thread.state == State::Ready
                        && hindmost.as_ref().is_none_or(|place| *place == thread.standing());
                    ran_last[thread.position.thread as usize] = runs;
                    if runs {
                        let mut view =
                            View { memory, shared, local, history: history.as_mut(), has_progress: &mut has_progress };
                        thread.run(program, &mut view).map_err(|error| error + &thread.backtrace())?;
                    }
                }
                meet_in_warp(warp, history.as_mut());
            }
            if team.iter().all(|thread| matches!(thread.state, State::AtBarrier | State::Ended)) {
                let mut waiting: Vec<_> = team.iter_mut().filter(|thread| thread.state == State::AtBarrier).collect();
                order_among(&waiting, history.as_mut());
                waiting.iter_mut().for_each(|thread| thread.state = State::Ready);
                has_progress = true;
            }
            idle_rounds = if has_progress { 0 } else { idle_rounds + 1 };
            if idle_rounds > MOST_IDLE_ROUNDS {
                return Err(format!("deadlock: the threads wait for each other{}", team[unfinished].backtrace()));
            }
        }
    }
    Ok(())
}

/// Lets each group of lanes go on whose members have all arrived.
fn meet_in_warp(warp: &mut [Thread], mut history: Option<&mut History>) {
    for lane in 0..warp.len() {
        let State::InWarp(collective, [mask, ..]) = warp[lane].state else { continue };
        let (place, is_active) = (warp[lane].place(), collective == Collective::Active);
        let has_arrived = |other: &Thread| match other.state {
            State::InWarp(theirs, [their_mask, ..]) => {
                theirs == collective
                    && if is_active { other.place() == place } else { their_mask as u32 == mask as u32 }
            }
            _ => false,
        };
        let is_awaited = |other: &Thread| !is_active && mask >> other.lane() & 1 == 1 && other.state != State::Ended;
        if warp.iter().any(|other| is_awaited(other) && !has_arrived(other)) {
            continue;
        }
        let members: Vec<_> = warp.iter_mut().filter(|other| has_arrived(other)).collect();
        let operands = |member: &&mut Thread| {
            if let State::InWarp(_, operands) = member.state { Some((member.lane(), operands)) } else { None }
        };
        let group: Vec<_> = members.iter().filter_map(operands).collect();
        order_among(&members, history.as_deref_mut().filter(|_| collective == Collective::Sync));
        let lanes = group.iter().fold(0, |lanes, (lane, _)| lanes | 1 << lane);
        for (member, &(lane, operands)) in members.into_iter().zip(&group) {
            member.group = lanes;
            member.resume(collective.result(lane, operands, &group));
        }
    }
}

/// Each sees what all have written.
fn order_among(threads: &[&mut Thread], history: Option<&mut History>) {
    let Some(history) = history else { return };
    for order in [Order { releases: true, ..Order::default() }, Order { acquires: true, ..Order::default() }] {
        threads.iter().for_each(|thread| history.synchronise(thread.position, order));
    }
}

//! Launch bounds reach across units: nvlink refuses a kernel that calls anything with more registers than it may have.

use crate::llvm::{Function, Graph};

const MOST_REGISTERS: u32 = 255;
/// A multiprocessor has four banks of this many registers, and a warp lives in one of them.
const BANK_REGISTERS: u32 = 16384;
const WARP_THREADS: u32 = 32;
const ALLOCATION_STEP: u32 = 8;

pub struct Limits {
    /// For each device function that a bounded kernel can reach, the tightest bound.
    pub by_node: Vec<Option<u32>>,
    /// The same for whatever the module only declares.
    pub outside: Option<u32>,
}

impl Limits {
    /// `outer` is the tightest bound among kernels outside the module.
    pub fn new(graph: &Graph, outer: Option<u32>, ptxas_options: &[String]) -> Self {
        let functions =
            || graph.nodes.iter().enumerate().filter_map(|(index, node)| Some((index, node.global.as_function()?)));
        let kernels = functions().filter(|(_, function)| function.is_kernel());
        let mut bounds: Vec<(u32, Option<usize>)> =
            kernels.filter_map(|(index, kernel)| Some((bound(kernel)?, Some(index)))).collect();
        bounds.extend(outer.map(|limit| (limit, None)));
        bounds.sort_unstable();

        let mut limits = Self { by_node: vec![None; graph.nodes.len()], outside: None };
        for (limit, kernel) in bounds {
            // `None` stands for code outside the module, or behind a pointer.
            let mut pending = vec![kernel];
            while let Some(next) = pending.pop() {
                let Some(index) = next else {
                    if limits.outside.is_none() {
                        limits.outside = Some(limit);
                        let reachable = |function: Function| !function.is_local() || function.is_address_taken();
                        pending.extend(
                            functions()
                                .filter(|(_, each)| !each.is_kernel() && reachable(*each))
                                .map(|(index, _)| Some(index)),
                        );
                    }
                    continue;
                };
                let node = &graph.nodes[index];
                let is_function = node.global.as_function().is_some() && !node.global.is_llvms_own();
                if !is_function || limits.by_node[index].is_some() || (node.is_kernel() && next != kernel) {
                    continue;
                }
                limits.by_node[index] = (!node.is_kernel()).then_some(limit);
                pending
                    .extend(node.references.iter().filter(|&&other| Some(other) != kernel).map(|&other| Some(other)));
                if node.calls_through_pointer || node.global.is_declaration() {
                    pending.push(None);
                }
            }
        }
        limits.outside = [limits.outside, asked_for(ptxas_options)].into_iter().flatten().min();
        limits
    }
}

/// The most registers that a thread of `kernel` can have, if its attributes limit them.
fn bound(kernel: Function) -> Option<u32> {
    let product = |name| {
        kernel.attribute(name)?.split(',').map(|factor| factor.trim().parse::<u64>().ok()).product::<Option<u64>>()
    };
    let by_threads = product("nvvm.reqntid").or_else(|| product("nvvm.maxntid")).map(|threads| {
        let warps = threads.div_ceil(WARP_THREADS.into()) * product("nvvm.minctasm").unwrap_or(1);
        let registers = u64::from(BANK_REGISTERS / WARP_THREADS) / warps.div_ceil(4).max(1);
        registers - registers % u64::from(ALLOCATION_STEP)
    });
    let limit = [by_threads, product("nvvm.maxnreg")].into_iter().flatten().min()?;
    u32::try_from(limit).ok().filter(|limit| (1..MOST_REGISTERS).contains(limit))
}

/// The user's own `-maxrregcount`.
pub fn asked_for(ptxas_options: &[String]) -> Option<u32> {
    let mut words = ptxas_options.iter().flat_map(|option| option.split('='));
    words.find(|word| word.trim_start_matches('-') == "maxrregcount")?;
    words.next()?.parse().ok()
}

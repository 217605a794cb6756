//! Computed goto. Neither back end can take a label's address, so each label gets a number and each jump is a switch.

use rustc_hash::FxHashMap;

use crate::llvm::{Block, Function, Instruction, Module, Opcode};

pub fn number(module: &Module) {
    for function in module.functions() {
        let blocks = function.blocks();
        let numbers: FxHashMap<Block, i64> = blocks.iter().copied().zip(1..).collect();
        for block in &blocks {
            if block.terminator().opcode() == Opcode::LLVMIndirectBr {
                replace_jump(module, function, block.terminator(), &numbers);
            }
        }
        for block in blocks {
            if let Some(address) = block.address() {
                let number = module.context().int(64).number(numbers[&block]);
                address.replace_uses_with(number.to_pointer(address.ty()).value());
            }
        }
    }
}

fn replace_jump<'c>(
    module: &Module<'c>,
    function: Function<'c>,
    jump: Instruction<'c>,
    numbers: &FxHashMap<Block<'c>, i64>,
) {
    let (word, operands) = (module.context().int(64), jump.operands());
    // A label that is listed twice keeps both edges, which its phis count on, under a number that nothing has.
    let mut seen = rustc_hash::FxHashSet::default();
    let targets = operands[1..].iter().filter_map(|operand| operand.as_block()).zip(1..);
    let case = |(block, place): (Block<'c>, i64)| {
        (word.number(if seen.insert(block) { numbers[&block] } else { -place }), block)
    };
    let cases: Vec<_> = targets.map(case).collect();
    let nowhere = function.append_block();
    module.build_at_end(nowhere).unreachable();
    let builder = module.build_before(jump);
    builder.switch(builder.convert(operands[0], word, false), nowhere, &cases);
    jump.erase();
}

//! The resolver extracts the same archive members as ld.lld, over random graphs of symbols.

mod common;

use std::collections::BTreeSet;

use common::{Expect, LLVM, Scratch};
use gpuroot::llvm::{self, Context, Linkage, Machine};
use gpuroot::target::Triple;

const GRAPHS: u64 = 150;

#[derive(Clone, Copy, PartialEq)]
enum Mention {
    Strong,
    Weak,
    Common,
    Undefined,
    WeakUndefined,
}

/// Bitcode with the given mentions, and a variable `from_NAME` that shows whether it was linked.
fn object(name: &str, mentions: &[(String, Mention)]) -> Vec<u8> {
    let context = Context::default();
    let module = context.empty_module(name);
    Machine::new(Triple::Amdgpu.name(), "", "", 0).unwrap().adopt(&module);
    let mention = |(symbol, mention): &(String, Mention)| {
        let variable = module.add_variable(symbol, context.int(32), 1);
        variable.set_linkage(match mention {
            Mention::Strong | Mention::Undefined => Linkage::External,
            Mention::Weak => Linkage::Weak,
            Mention::Common => Linkage::Common,
            Mention::WeakUndefined => Linkage::ExternalWeak,
        });
        if !matches!(mention, Mention::Undefined | Mention::WeakUndefined) {
            variable.set_initializer(context.int(32).zero());
        }
        variable.constant()
    };
    let addresses: Vec<_> = mentions.iter().map(mention).collect();
    module.define_variable(&format!("from_{name}"), context.pointer(1).array_of(&addresses), 1, Linkage::External);
    module.to_bitcode()
}

/// Writes objects and archives, and gives the arguments that name them in a random order.
fn random_link(scratch: &Scratch, random: &mut fastrand::Rng) -> String {
    use Mention::*;
    let symbols = random.usize(4..16);
    let write_object = |name: String, random: &mut fastrand::Rng| {
        let chosen: BTreeSet<_> = (0..random.usize(1..6)).map(|_| random.usize(..symbols)).collect();
        let mut mentions: Vec<_> = chosen
            .into_iter()
            .map(|symbol| {
                let kinds = [Strong, Strong, Weak, Common, Undefined, Undefined, Undefined, WeakUndefined];
                (format!("symbol{symbol}"), random.choice(kinds).unwrap())
            })
            .collect();
        random.shuffle(&mut mentions);
        scratch.write(&format!("{name}.o"), object(&name, &mentions));
        format!("{name}.o")
    };
    let mut arguments: Vec<_> =
        (0..random.usize(1..4)).map(|index| write_object(format!("o{index}"), random)).collect();
    for archive in 0..random.usize(1..4) {
        let members: Vec<_> =
            (0..random.usize(2..9)).map(|index| write_object(format!("a{archive}m{index}"), random)).collect();
        scratch.tool(&format!("llvm-ar rc {archive}.a {}", members.join(" ")));
        let whole = random.usize(..10) == 0;
        arguments.push(if whole {
            format!("--whole-archive {archive}.a --no-whole-archive")
        } else {
            format!("{archive}.a")
        });
    }
    if random.usize(..4) == 0 {
        arguments.push(format!("-u symbol{}", random.usize(..symbols)));
    }
    random.shuffle(&mut arguments);
    arguments.join(" ")
}

fn linked_objects(scratch: &Scratch, output: &str) -> BTreeSet<String> {
    let (context, bitcode) = (Context::default(), scratch.read(output));
    let module = context.parse(&bitcode).unwrap();
    let names = module.variables().into_iter().map(|variable| variable.name());
    names.filter(|name| name.starts_with("from_")).collect()
}

#[test]
fn extracts_the_same_members_as_lld() {
    llvm::load(&LLVM.lib_llvm).unwrap();
    let mut members = 0;
    for seed in 0..GRAPHS {
        let scratch = Scratch::new();
        let inputs = random_link(&scratch, &mut fastrand::Rng::with_seed(seed));
        // A partial link, in which undefined symbols are no error.
        let line = format!("-r --allow-multiple-definition {inputs}");
        scratch.ok(&format!("link --no-cache -arch gfx90a {line} -o ours"));
        scratch.command(&LLVM.lld, &format!("--lto-emit-llvm {line} -o theirs")).succeeds();
        let expected = linked_objects(&scratch, "theirs");
        assert_eq!(linked_objects(&scratch, "ours"), expected, "seed {seed}: {inputs}");
        members += expected.iter().filter(|name| name.starts_with("from_a")).count();
    }
    assert!(members as u64 > 2 * GRAPHS, "the graphs extract too little to tell anything: {members}");
}

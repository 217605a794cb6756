//! Functions that the driver supplies, such as `free`. ptxas refuses to take their address, so a wrapper stands in.

use crate::llvm::{Linkage, Module};
use crate::sysroot::driver_symbols;
use crate::target::Triple;

pub fn wrap_addresses(module: &Module) {
    for name in driver_symbols(Triple::Nvptx) {
        let Some(function) = module.get(name).and_then(|global| global.as_function()) else { continue };
        if !function.is_address_taken() || function.is_local() {
            continue;
        }
        let calls = function.calls();
        // Weak, so that every cubin of an image agrees on the address.
        let wrapper = module.add_function(&format!("{name}$address"), function.value_type());
        wrapper.set_linkage(Linkage::WeakOdr);
        function.replace_uses_with(wrapper.value());
        calls.iter().for_each(|call| call.set_operand(call.operands().len() - 1, function.value()));
        module.define_as_call(wrapper, function);
    }
}

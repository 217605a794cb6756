//! The precompiled runtime: members of the sysroot, compiled one by one, once for each architecture.
//!
//! A member's cubin depends on nothing else in a link, so it is the same whenever it is made.

use anyhow::{Context as _, Result};
use bytes::Bytes;

use super::{Compiler, ptxas};
use crate::link::args::CodeOptions;
use crate::link::backend::Backend;
use crate::link::legalise::driver_names::{self, Definer};
use crate::link::legalise::{self, constructors, dynamic_stack, late_calls, used};
use crate::link::object::Object;
use crate::link::session::Session;
use crate::link::{exports, inputs, optimise};
use crate::llvm::{Context, Linkage, crash};
use crate::store::cache::{Cache, Key};
use crate::sysroot::Prefix;
use crate::target::{Arch, Triple};

pub struct Runtime<'a> {
    session: &'a Session,
    backend: Backend,
    /// What `install --arch` made. Unlike the cache it is never evicted.
    installed: Cache,
}

impl<'a> Runtime<'a> {
    pub fn new(session: &'a Session, prefix: &Prefix, arch: &Arch) -> Result<Self> {
        let installed = Cache::at(prefix.precompiled_dir().join(arch.name()));
        Ok(Self { session, backend: Backend::new(session, arch, &CodeOptions::default())?, installed })
    }

    /// The machine code of each member, within `register_limit`.
    pub fn compile(&self, members: &[&Object], register_limit: Option<u32>) -> Result<Vec<Object>> {
        self.session.jobs.map(
            members,
            |member| member.bytes.len(),
            |_, member| {
                if self.session.options.save_temps {
                    self.session.write_scratch(&format!("{}.ptx", stem(member)), self.ptx(member)?)?;
                }
                let key = self.key(member, register_limit)?;
                let cubin = match self.installed.get(key) {
                    Some(cubin) => cubin.into(),
                    None => self.session.cached(key, || self.compile_member(member, register_limit))?,
                };
                inputs::read_cubin(member.name.clone(), cubin, member.origin)
            },
        )
    }

    /// The same, with what is missing compiled into the prefix. `done` is called for each.
    pub fn install(&self, members: &[&Object], done: impl Fn() + Sync) -> Result<Vec<Object>> {
        self.session.jobs.map(
            members,
            |member| member.bytes.len(),
            |_, member| {
                let key = self.key(member, None)?;
                let cubin = match self.installed.get(key) {
                    Some(cubin) => cubin.into(),
                    None => self
                        .compile_member(member, None)
                        .and_then(|cubin| self.installed.put(key, &cubin).map(|()| cubin))?,
                };
                done();
                inputs::read_cubin(member.name.clone(), cubin, member.origin)
            },
        )
    }

    fn key(&self, member: &Object, register_limit: Option<u32>) -> Result<Key> {
        Ok(self.session.key(&("runtime", &self.session.cuda()?.id, &self.backend, register_limit, &member.bytes)))
    }

    fn compile_member(&self, member: &Object, register_limit: Option<u32>) -> Result<Bytes> {
        ptxas::assemble(self.session, &self.backend, &self.ptx(member)?, register_limit, &stem(member), &member.name)
    }

    fn ptx(&self, member: &Object) -> Result<Bytes> {
        let failure = format!("cannot compile {}", member.name);
        self.session.cached(self.session.key(&("runtime ptx", &self.backend, &member.bytes)), || {
            crash::reported_as(&failure, || self.member_to_ptx(member, &salt(member))).context(failure.clone())
        })
    }

    fn member_to_ptx(&self, member: &Object, salt: &str) -> Result<Bytes> {
        let Self { session, backend, .. } = self;
        let machine = backend.machine(session)?;
        let context = Context::default();
        let module = context.parse(&member.bytes)?;
        for global in module.globals() {
            global.leave_comdat();
            // The resolver may have picked this copy for the whole program.
            if global.linkage() == Linkage::LinkOnceOdr {
                global.set_linkage(Linkage::WeakOdr);
            }
        }
        late_calls::lower(&module, Triple::Nvptx, str::to_owned);
        used::make_external(&module, salt);
        // A member with a weak reference that nothing defines goes through LTO instead.
        exports::settle_weak_references(&module, |_| true);
        legalise::before_optimising(&module, &machine, Triple::Nvptx, || Ok(()))?;
        let unfinished = optimise::across_functions(&module, &machine, backend)?;
        constructors::export(&module, salt);
        driver_names::rename(&module, |_| Definer::Unknown);
        dynamic_stack::mark(&module, false);
        Compiler { session, backend, unfinished, salt }.compile_to_ptx(&module, "it")
    }
}

fn salt(member: &Object) -> String {
    Key::of(&member.bytes).short()
}

/// What the member's scratch files are called.
fn stem(member: &Object) -> String {
    format!("runtime{}", salt(member))
}

//! The kernels of a bitcode module, which only LLVM can tell from other functions.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Form, Image, Kernel};
use crate::formats::bitcode::Table;
use crate::llvm::{Context, crash};
use crate::target::Triple;
use crate::toolchain::Settings;
use crate::toolchain::ensure_llvm;

/// Leaves the form unknown if the bitcode is not for a GPU.
pub fn describe(image: &mut Image, settings: &Settings) -> Result<()> {
    Table::find(&image.bytes)?;
    ensure_llvm(settings)?;
    crash::reported_as(&format!("error: cannot read {}", image.file), || {
        let context = Context::default();
        let module = context.parse_lazily(&image.bytes)?;
        if Triple::recognise(&module.triple()).is_none() {
            image.form = Form::Unknown;
            return Ok(());
        }
        let functions: Vec<_> = module.functions().into_iter().filter(|function| function.is_definition()).collect();
        let values = |key| functions.iter().filter_map(|function| function.attribute(key)).collect::<BTreeSet<_>>();
        image.arch = image.arch.take().or(values("target-cpu").pop_last());
        let lists = values("target-features");
        let features: BTreeSet<_> = lists.iter().flat_map(|list| list.split(',')).collect();
        let is_news = |feature: &&str| !feature.is_empty() && !feature.starts_with("+sm_");
        image.features = features.into_iter().filter(is_news).map(str::to_owned).collect();
        let kernels = functions.iter().filter(|function| function.is_kernel());
        image.kernels = kernels.map(|kernel| Kernel::named(&kernel.name())).collect();
        Ok(())
    })
}

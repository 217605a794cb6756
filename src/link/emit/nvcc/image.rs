//! The image, and the list of objects that registers it.

use std::path::Path;

use anyhow::{Result, bail};
use bytes::Bytes;

use super::nvlink::{self, Nvlink};
use super::registration;
use crate::diagnostic::Diagnostic;
use crate::formats::cubin;
use crate::formats::kind::Kind;
use crate::link::emit::piece::Piece;
use crate::link::options::{Input, Options};
use crate::link::session::Session;
use crate::link::symbols::nvcc::{kind_of, path_of};
use crate::store::output;
use crate::sysroot::{self, CudaServer};
use crate::toolchain::{self, Settings};

pub fn join(session: &Session, pieces: &[Piece]) -> Result<Bytes> {
    let image = session.timing.phase("nvlink", || Nvlink::of(session)?.link(pieces))?.into_output()?;
    if cubin::has_constructors(&image) {
        bail!(
            Diagnostic::new("the bitcode has global constructors, which the CUDA runtime never runs")
                .hint("give its variables constant initialisers, and use stdio in place of <iostream>")
        );
    }
    Ok(image)
}

/// Writes the file of `--register-link-binaries`, if there is one.
pub fn register(options: &Options, image: &[u8], scratch: &Path, settings: &Settings) -> Result<()> {
    if let Some(path) = &options.nvcc.registration {
        let needs_server = CudaServer::is_needed_by(image)
            || registration::earlier(options).is_some_and(|text| text.contains(CudaServer::ENTRY));
        let server = needs_server.then(|| sysroot::cuda_server(settings, &toolchain::llvm(settings)?)).transpose()?;
        let listed = fs_err::read_to_string(scratch.join(nvlink::REGISTRATION))?;
        let is_bare = |input: &&Input| matches!(kind_of(input), Some(Kind::Cubin | Kind::Other));
        let bare: Vec<_> = options.inputs.iter().filter(is_bare).filter_map(path_of).collect();
        output::write(path, registration::rewrite(&listed, &bare, server.as_ref())?.as_bytes(), false)?;
    }
    Ok(())
}

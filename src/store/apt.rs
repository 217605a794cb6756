//! Upstream archives from the distribution's source packages, without root and without touching apt's own state.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::{Workspace, process, progress, sha256_of};

/// The distribution's keys. Only lists that they signed are believed.
const KEYRINGS: [&str; 2] =
    ["/usr/share/keyrings/debian-archive-keyring.gpg", "/usr/share/keyrings/ubuntu-archive-keyring.gpg"];

/// The machine's hooks expect root and the real lists.
const CONFIGURATION: &str = "#clear APT::Update::Pre-Invoke;\n#clear APT::Update::Post-Invoke;\n\
    #clear APT::Update::Post-Invoke-Success;\nDir::Cache::pkgcache \"\";\nDir::Cache::srcpkgcache \"\";\n\
    Acquire::Retries \"3\";\nAPT::Sandbox::User \"\";\n";

/// The upstream archive of one source package.
pub struct SourcePackage {
    work: Workspace,
    /// With its version, as apt takes it.
    package: String,
    /// Such as `zlib_1.3.orig.tar.xz`.
    pub file: String,
    size: u64,
    pub sha256: String,
}

impl SourcePackage {
    /// Looks `package` up in fresh private lists under `dir`: the machine's suites, and on Debian also `suite`.
    /// Fails where apt does not serve that upstream `version` of it; without one, any will do.
    pub fn find<'a>(
        package: &str,
        version: impl Into<Option<&'a str>>,
        suite: Option<&str>,
        dir: &Path,
    ) -> Result<Self> {
        let (version, sources) = (version.into(), source_lines(suite)?);
        let work = Workspace::beside(&dir.join(format!("apt-{package}")))?;
        fs_err::create_dir_all(work.dir().join("lists/partial"))?;
        fs_err::write(work.dir().join("sources.list"), sources)?;
        fs_err::write(work.dir().join("apt.conf"), CONFIGURATION)?;
        let _busy = progress::spinner(format!("Asking apt for {package}"));
        // One broken repository must not hide the others, so only the look-up decides.
        let updated = process::output(apt_get(work.dir()).arg("update"));
        let records = process::stdout(apt("apt-cache", work.dir()).args(["showsrc", "--only-source", package]));
        let revision = records.and_then(|records| {
            let revision = revision_of(&records, version).map(str::to_owned);
            revision.with_context(|| format!("apt does not have {package} {}", version.unwrap_or("at all")))
        });
        let package = format!("{package}={}", revision.map_err(|error| updated.err().unwrap_or(error))?);
        let uris = process::stdout(apt_get(work.dir()).args(["source", "--only-source", "--print-uris", &package]))?;
        let (file, size, sha256) =
            upstream_archive(&uris).with_context(|| format!("apt lists no upstream archive for {package}"))?;
        Ok(Self { work, package, file, size, sha256 })
    }

    /// Downloads and verifies the archive, then moves it to `destination`, which lies in the look-up's folder.
    pub fn download(self, destination: &Path) -> Result<()> {
        let archive: PathBuf = self.work.dir().join(&self.file);
        let mut command = apt_get(self.work.dir());
        command.args(["source", "--only-source", "--download-only", "--tar-only", &self.package]);
        std::thread::scope(|scope| {
            let bar = progress::bytes(&self.file, self.size);
            let apt = scope.spawn(|| process::output(&mut command));
            while !apt.is_finished() {
                bar.set_position(archive.metadata().map_or(0, |metadata| metadata.len()));
                std::thread::sleep(Duration::from_millis(50));
            }
            apt.join().expect("running a program does not panic")
        })
        .with_context(|| format!("cannot download {}", self.file))?;
        ensure!(sha256_of(&archive)? == self.sha256, "{} is corrupt: its SHA-256 is not {}", self.file, self.sha256);
        Ok(fs_err::rename(archive, destination)?)
    }
}

fn apt_get(work: &Path) -> Command {
    apt("apt-get", work)
}

fn apt(program: &str, work: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(work).args(["-qq", "-c", "apt.conf", "-oDir::Etc::SourceParts=/dev/null"]);
    for (option, name) in [("-oDir::Etc::SourceList=", "sources.list"), ("-oDir::State::Lists=", "lists")] {
        command.arg(OsString::from_iter([option.as_ref(), work.join(name).as_os_str()]));
    }
    command
}

/// A `deb-src` line for each of the distribution's own repositories that the machine uses.
fn source_lines(suite: Option<&str>) -> Result<String> {
    let keyring = KEYRINGS.iter().filter(|path| Path::new(path).exists()).copied().collect::<Vec<_>>().join(",");
    let release = fs_err::read_to_string("/etc/os-release")?;
    let codename = release.lines().find_map(|line| line.strip_prefix("VERSION_CODENAME=")).unwrap_or("sid");
    let format = ["indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE) $(COMPONENT)"];
    let targets = process::stdout(Command::new("apt-get").args(format))?;
    let own: BTreeSet<&str> =
        targets.lines().filter(|line| is_distribution(line, codename.trim_matches('"'))).collect();
    ensure!(!keyring.is_empty() && !own.is_empty(), "apt uses no repository of Debian or Ubuntu");
    let is_debian = release.lines().any(|line| line == "ID=debian");
    let main = format!(" {} main", codename.trim_matches('"'));
    let archive = own.iter().find_map(|target| target.strip_suffix(&main)).filter(|_| is_debian);
    let extra = archive.zip(suite).map(|(archive, suite)| format!("{archive} {suite} main"));
    let all: BTreeSet<&str> = own.into_iter().chain(extra.as_deref()).collect();
    Ok(all.iter().map(|target| format!("deb-src [signed-by={keyring}] {target}\n")).collect())
}

fn is_distribution(target: &str, codename: &str) -> bool {
    let [_, suite, "main" | "universe"] = target.split(' ').collect::<Vec<_>>()[..] else { return false };
    let (release, pocket) = suite.split_once('-').unwrap_or((suite, ""));
    [codename, "oldstable", "testing", "unstable", "sid"].contains(&release)
        && ["", "updates", "security", "backports"].contains(&pocket)
}

/// Debian's version, such as `1:22.1.8-1`, of the first record from `showsrc` that packages this upstream version.
fn revision_of<'a>(records: &'a str, version: Option<&str>) -> Option<&'a str> {
    records.lines().filter_map(|line| line.strip_prefix("Version: ")).find(|revision| {
        let without_epoch = revision.split_once(':').map_or(*revision, |(_, rest)| rest);
        without_epoch.rsplit_once('-').is_some_and(|(upstream, _)| version.is_none_or(|version| upstream == version))
    })
}

/// The name, size and SHA-256 of the upstream archive in the output of `--print-uris`.
fn upstream_archive(uris: &str) -> Option<(String, u64, String)> {
    uris.lines().find_map(|line| match line.split(' ').collect::<Vec<_>>()[..] {
        [_, file, size, hash] if file.contains(".orig.tar.") && !file.ends_with(".asc") && !file.contains('/') => {
            Some((file.to_owned(), size.parse().ok()?, hash.strip_prefix("SHA256:")?.to_owned()))
        }
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_vendors_repositories_are_left_alone() {
        let own = |suite_and_component| is_distribution(&format!("file:/repo/ {suite_and_component}"), "bookworm");
        assert!(own("bookworm main") && own("bookworm-security main") && own("sid main"));
        assert!(!own("bookworm stable") && !own("bookworm-pgdg main") && !own("nodistro main") && !own("./ "));
    }

    #[test]
    fn the_pinned_version_is_taken_and_not_the_newest() {
        let records = "Package: z\nVersion: 1:23.1.14-2\n\nPackage: z\nVersion: 1:23.1.1-2~deb12u1\n";
        assert_eq!(revision_of(records, Some("23.1.1")), Some("1:23.1.1-2~deb12u1"));
        assert_eq!(revision_of(records, Some("23.1.4")), None);
    }

    #[test]
    fn the_upstream_archive_is_told_from_its_neighbours() {
        let uris = "'u' z_1.orig.tar.xz.asc 1 SHA256:aa\n'u' z_1-1.debian.tar.xz 2 SHA256:bb\n\
            'u' z_1.orig.tar.xz 3 SHA256:cc\n";
        assert_eq!(upstream_archive(uris), Some(("z_1.orig.tar.xz".into(), 3, "cc".into())));
    }
}

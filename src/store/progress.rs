//! Progress on stderr. Bars show on a terminal only; status lines always do.

use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Prints one line above the bars.
pub fn status(message: impl std::fmt::Display) {
    BARS.suspend(|| anstream::eprintln!("{}", crate::colour::paint(message)));
}

pub fn warn(message: impl std::fmt::Display) {
    status(format_args!("warning: {message}"));
}

/// A bar that counts bytes, and goes away when dropped.
pub fn bytes(label: impl Into<String>, total: u64) -> ProgressBar {
    show(ProgressBar::new(total), "{msg:36!} [{bar:24}] {bytes}/{total_bytes}", label.into())
}

/// A bar that counts steps, and goes away when dropped.
pub fn steps(label: impl Into<String>, total: u64) -> ProgressBar {
    show(ProgressBar::new(total), "{msg:36!} [{bar:24}] {pos}/{len}", label.into())
}

/// Shows that work of unknown length goes on, until dropped.
pub fn spinner(label: impl Into<String>) -> ProgressBar {
    let bar = show(ProgressBar::no_length(), "{spinner} {wide_msg}", label.into());
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    bar
}

fn show(bar: ProgressBar, template: &str, label: String) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are valid").progress_chars("=> ");
    BARS.add(bar.with_style(style).with_message(label).with_finish(ProgressFinish::AndClear))
}

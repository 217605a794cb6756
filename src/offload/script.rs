//! The files and folders that a linker script names.

use std::sync::LazyLock;

use regex_lite::Regex;

#[derive(Debug, PartialEq)]
pub enum Mention<'a> {
    /// A file, a library as `-lNAME`, or another script.
    Input(&'a str),
    SearchDir(&'a str),
}

pub fn mentions(script: &str) -> Vec<Mention<'_>> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(?s)/\*.*?\*/|"[^"]*"|[()]|[^\s(),;"]+"#).unwrap());
    let (mut mentions, mut open, mut previous) = (Vec::new(), Vec::new(), "");
    for token in TOKEN.find_iter(script).map(|token| token.as_str()).filter(|token| !token.starts_with("/*")) {
        let name = token.trim_matches('"');
        match (token, open.first().copied()) {
            ("(", _) => open.push(previous),
            (")", _) => drop(open.pop()),
            ("AS_NEEDED", _) => {}
            (_, Some("INPUT" | "GROUP" | "STARTUP")) => mentions.push(Mention::Input(name)),
            (_, Some("SEARCH_DIR")) => mentions.push(Mention::SearchDir(name)),
            _ if previous == "INCLUDE" => mentions.push(Mention::Input(name)),
            _ => {}
        }
        previous = token;
    }
    mentions
}

#[cfg(test)]
mod tests {
    use super::Mention::{Input, SearchDir};
    use super::*;

    #[test]
    fn only_names_of_files_and_folders_count() {
        let script = "/* INPUT(no.a) */ OUTPUT_FORMAT(elf64-x86-64)\r\nSEARCH_DIR(\"=/my libs\");\n\
            GROUP ( a.a, AS_NEEDED ( -lb ) ) INCLUDE more.ld";
        assert_eq!(mentions(script), [SearchDir("=/my libs"), Input("a.a"), Input("-lb"), Input("more.ld")]);
    }
}

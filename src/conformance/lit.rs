//! The directives by which a test tells LLVM's lit where it applies.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use regex_lite::Regex;

/// The features of a configuration.
pub struct Features(pub Vec<String>);

/// The rest of each `KEYWORD: ...` comment, with any condition in `KEYWORD(CONDITION): ...`.
pub fn directives(source: &str, keyword: &str) -> Vec<(String, String)> {
    let mut found = Vec::new();
    let mut continued = false;
    for line in source.lines() {
        let Some(rest) = line.trim_start().strip_prefix("//").and_then(|rest| rest.trim_start().strip_prefix(keyword))
        else {
            continue;
        };
        let (condition, text) = match rest.strip_prefix('(') {
            Some(rest) => rest.split_once("):").unwrap_or(("false", "")),
            None if rest.starts_with(':') => ("true", &rest[1..]),
            None => continue,
        };
        if !continued {
            found.push((condition.to_owned(), String::new()));
        }
        continued = text.trim_end().ends_with('\\');
        if let Some((_, whole)) = found.last_mut() {
            whole.push_str(text.trim_end().trim_end_matches('\\'));
        }
    }
    found
}

impl Features {
    /// Whether the test is expected to pass here.
    pub fn admit(&self, source: &str) -> Result<bool> {
        for (keyword, wanted) in [("REQUIRES", true), ("UNSUPPORTED", false), ("XFAIL", false)] {
            for (_, list) in directives(source, keyword) {
                for expression in list.split(',').map(str::trim).filter(|expression| !expression.is_empty()) {
                    if (expression == "*" || self.satisfy(expression)?) != wanted {
                        return Ok(false);
                    }
                }
            }
        }
        Ok(true)
    }

    /// Evaluates names, which may hold `{{regex}}` parts, joined by `!`, `&&`, `||` and brackets.
    pub fn satisfy(&self, expression: &str) -> Result<bool> {
        static TOKEN: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"&&|\|\||(?:[-+=.\w]+|\{\{.+?\}\})+|\S").expect("the pattern is valid"));
        let mut tokens: Vec<&str> = TOKEN.find_iter(expression).map(|token| token.as_str()).collect();
        tokens.reverse();
        let value = self.either(&mut tokens).with_context(|| format!("cannot read the condition '{expression}'"))?;
        ensure!(tokens.is_empty(), "cannot read the end of the condition '{expression}'");
        Ok(value)
    }

    fn either(&self, tokens: &mut Vec<&str>) -> Result<bool> {
        let mut value = self.operand(tokens)?;
        while tokens.pop_if(|token| *token == "&&").is_some() {
            value &= self.operand(tokens)?;
        }
        Ok(if tokens.pop_if(|token| *token == "||").is_some() { self.either(tokens)? | value } else { value })
    }

    fn operand(&self, tokens: &mut Vec<&str>) -> Result<bool> {
        match tokens.pop() {
            Some("!") => Ok(!self.operand(tokens)?),
            Some("(") => {
                let value = self.either(tokens)?;
                ensure!(tokens.pop() == Some(")"), "a bracket stays open");
                Ok(value)
            }
            None | Some(")" | "&&" | "||") => bail!("a name is missing"),
            Some(name) => self.have(name),
        }
    }

    fn have(&self, name: &str) -> Result<bool> {
        if !name.contains("{{") {
            return Ok(name == "true" || self.0.iter().any(|feature| feature == name));
        }
        let part = |part: &str| match part.split_once("}}") {
            Some((pattern, text)) => format!("(?:{pattern}){}", regex_lite::escape(text)),
            None => regex_lite::escape(part),
        };
        let pattern = Regex::new(&format!("^{}$", name.split("{{").map(part).collect::<String>()))?;
        Ok(self.0.iter().any(|feature| pattern.is_match(feature)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn features() -> Features {
        Features(["c++26", "no-threads", "target=nvptx64-nvidia-cuda"].map(String::from).into())
    }

    #[test]
    fn conditions_follow_lits_grammar() {
        for holds in ["c++26", "!gcc", "gcc && x || c++26", "!(gcc || x) && no-threads", "target={{(arm|nv).+}}-cuda"] {
            assert!(features().satisfy(holds).unwrap(), "{holds}");
        }
        for fails in ["c++2", "gcc && (x || c++26)", "target={{nv}}", "!true"] {
            assert!(!features().satisfy(fails).unwrap(), "{fails}");
        }
        assert!(["(gcc", "gcc &&", "gcc clang"].iter().all(|broken| features().satisfy(broken).is_err()));
    }

    #[test]
    fn each_directive_can_rule_a_test_out() {
        let admits = |source| features().admit(source).unwrap();
        assert!(admits(
            "// REQUIRES: c++26, no-threads\n// UNSUPPORTED: c++03, c++11\n// XFAIL: gcc && \\\n// XFAIL: c++26"
        ));
        for source in ["// REQUIRES: c++26, gcc", "//UNSUPPORTED: c++03, no-threads\r\n", "// XFAIL: *"] {
            assert!(!admits(source), "{source}");
        }
    }
}

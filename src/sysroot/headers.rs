//! libc's headers, made from its YAML descriptions, and libc++'s, with their configuration filled in.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::recipe::Recipe;

/// The words of a C type that need no header.
const KEYWORDS: &str = "_Atomic _Complex _Float16 _Noreturn __restrict accum char const double float fract int long \
    short signed unsigned void volatile";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Description {
    header_template: Option<String>,
    merge_yaml_files: Vec<String>,
    public_includes: Vec<String>,
    macros: Vec<Macro>,
    types: Vec<NamedType>,
    enums: Vec<Enumerator>,
    objects: Vec<Object>,
    functions: Vec<Function>,
    /// Declarations that the recipe adds.
    #[serde(skip)]
    ours: Vec<String>,
}

#[derive(Deserialize)]
struct Macro {
    macro_name: String,
    macro_value: Option<String>,
    macro_header: Option<String>,
}

#[derive(Deserialize)]
struct NamedType {
    type_name: String,
}

#[derive(Deserialize)]
struct Enumerator {
    name: String,
    value: Option<String>,
}

#[derive(Deserialize)]
struct Object {
    object_name: String,
    object_type: String,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    return_type: String,
    arguments: Vec<Argument>,
    guard: Option<String>,
    #[serde(default)]
    attributes: Vec<String>,
}

#[derive(Deserialize)]
struct Argument {
    r#type: String,
}

/// Writes the recipe's headers. Of the functions that upstream describes, only `functions` are declared.
pub fn write_libc(sources: &Path, recipe: &Recipe, functions: &BTreeSet<&str>, to: &Path) -> Result<()> {
    let from = sources.join("libc/include");
    for dir in ["llvm-libc-macros", "llvm-libc-types"] {
        copy_tree(&from.join(dir), &to.join(dir))?;
    }
    copy(&from.join("__llvm-libc-common.h"), &to.join("__llvm-libc-common.h"))?;
    for name in recipe.imported.headers.iter().chain(recipe.changes.headers.iter()) {
        let mut description = Description::read(&from.join(format!("{name}.yaml")))?;
        description.functions.retain(|function| functions.contains(function.name.as_str()));
        description.ours.extend(recipe.changes.text.get(name).cloned());
        for (prototype, names) in recipe.changes.prototypes.get(name).into_iter().flatten() {
            description.functions.retain(|function| !names.matches(&function.name));
            description.ours.extend(names.iter().map(|name| prototype.replace("{}", name) + " __NOEXCEPT;"));
        }
        for (definition, names) in recipe.changes.macros.get(name).into_iter().flatten() {
            description.ours.extend(names.iter().map(|name| format!("#define {}", definition.replace("{}", name))));
        }
        let text = match &description.header_template {
            Some(file) => fs_err::read_to_string(from.join(file))?.replacen("%%public_api()", &description.render(), 1),
            None => format!(
                "// <{name}.h> of LLVM's libc.\n// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception\n\n\
                 #ifndef {guard}\n#define {guard}\n\n#include \"__llvm-libc-common.h\"\n{}\n\n#endif\n",
                description.render(),
                guard = format!("_LLVM_LIBC_{}_H", name.to_uppercase()),
            ),
        };
        fs_err::write(to.join(format!("{name}.h")), text)?;
    }
    Ok(())
}

impl Description {
    fn read(file: &Path) -> Result<Self> {
        let text = fs_err::read_to_string(file)?;
        // Python's parser lets a line repeat its key, and LLVM 23 has such a line.
        let mut lines: Vec<&str> = text.split_inclusive('\n').collect();
        lines.dedup_by(|line, before| line == before && !line.trim_start().starts_with('-'));
        let mut whole: Self =
            serde_norway::from_str(&lines.concat()).with_context(|| format!("cannot read {}", file.display()))?;
        for name in std::mem::take(&mut whole.merge_yaml_files) {
            let part = Self::read(&file.with_file_name(name))?;
            whole.public_includes.extend(part.public_includes);
            whole.macros.extend(part.macros);
            whole.types.extend(part.types);
            whole.enums.extend(part.enums);
            whole.objects.extend(part.objects);
            whole.functions.extend(part.functions);
        }
        Ok(whole)
    }

    fn render(&self) -> String {
        let mut lines: Vec<String> = self.includes().iter().map(|file| format!("#include {file}")).collect();
        for each in self.macros.iter().filter(|each| each.macro_header.is_none()) {
            lines.push(format!("#define {} {}", each.macro_name, each.macro_value.as_deref().unwrap_or_default()));
        }
        if !self.enums.is_empty() {
            let enumerators = self.enums.iter().map(|Enumerator { name, value }| match value {
                Some(value) => format!("  {name} = {value},\n"),
                None => format!("  {name},\n"),
            });
            lines.push(format!("enum {{\n{}}};", enumerators.collect::<String>()));
        }
        lines.push("\n__BEGIN_C_DECLS\n".to_owned());
        lines.extend(self.ours.iter().cloned());
        let mut by_guard: BTreeMap<Option<&str>, BTreeMap<&str, String>> = BTreeMap::new();
        for function in &self.functions {
            by_guard.entry(function.guard.as_deref()).or_default().insert(&function.name, function.prototype());
        }
        for (guard, prototypes) in by_guard {
            lines.extend(guard.map(|guard| format!("\n#ifdef {guard}")));
            lines.extend(prototypes.into_values());
            lines.extend(guard.map(|_| "#endif".to_owned()));
        }
        lines.extend(self.objects.iter().map(|each| format!("extern {} {};", each.object_type, each.object_name)));
        lines.push("\n__END_C_DECLS".to_owned());
        lines.join("\n")
    }

    fn includes(&self) -> BTreeSet<String> {
        let in_prototypes = self.functions.iter().flat_map(|function| {
            function.arguments.iter().map(|argument| &argument.r#type).chain([&function.return_type])
        });
        let types = in_prototypes.chain(self.types.iter().map(|each| &each.type_name));
        let macros = self.macros.iter().filter_map(|each| each.macro_header.as_ref());
        let macros = macros.map(|file| format!("\"llvm-libc-macros/{file}\""));
        types
            .filter_map(|spelling| header_for(spelling))
            .chain(macros)
            .chain(self.public_includes.iter().map(|file| format!("<{file}>")))
            .collect()
    }
}

impl Function {
    fn prototype(&self) -> String {
        // LLVM 23's would have the compiler call variants of printf that only upstream's own printf has.
        let attributes = self.attributes.iter().filter(|attribute| !attribute.starts_with("_LIBC_MODULAR_FORMAT"));
        let attributes: String = attributes.map(|attribute| format!("{attribute} ")).collect();
        let arguments: Vec<&str> = self.arguments.iter().map(|argument| argument.r#type.as_str()).collect();
        let arguments = if arguments.is_empty() { "void".to_owned() } else { arguments.join(", ") };
        let gap = if self.return_type.ends_with('*') { "" } else { " " };
        format!("{attributes}{}{gap}{}({arguments}) __NOEXCEPT;", self.return_type, self.name)
    }
}

/// The header that defines what a type is made from: `struct_tm.h` for `const struct tm *`.
fn header_for(spelling: &str) -> Option<String> {
    let words = spelling.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let is_name = |word: &&str| {
        word.starts_with(|c: char| !c.is_ascii_digit()) && !KEYWORDS.split(' ').any(|keyword| keyword == *word)
    };
    let name = words.filter(is_name).collect::<Vec<_>>().join("_");
    Some(match name.as_str() {
        "" => return None,
        "bool" => "<stdbool.h>".to_owned(),
        "va_list" => "<stdarg.h>".to_owned(),
        _ if name.trim_start_matches('u').starts_with("int") && name.ends_with("_t") => "<stdint.h>".to_owned(),
        _ => format!("\"llvm-libc-types/{name}.h\""),
    })
}

/// Writes the headers of libc++ and libc++abi that all triples share.
pub fn write_libcxx(sources: &Path, to: &Path) -> Result<()> {
    copy_tree(&sources.join("libcxx/include"), to)?;
    copy_tree(&sources.join("libcxxabi/include"), to)?;
    copy(&sources.join("libcxx/vendor/llvm/default_assertion_handler.in"), &to.join("__assertion_handler"))?;
    configure(&sources.join("libcxx/include/module.modulemap.in"), &BTreeMap::new(), &to.join("module.modulemap"))
}

/// Does what CMake's `configure_file` does with `@ONLY`.
pub fn configure(template: &Path, values: &BTreeMap<String, String>, to: &Path) -> Result<()> {
    let value = |name: &str| values.get(name).map(String::as_str);
    let mut text = String::new();
    for line in fs_err::read_to_string(template)?.lines() {
        let mut words = line.split_whitespace();
        text += &match (words.next(), words.next()) {
            (Some("#cmakedefine01"), Some(name)) => format!("#define {name} {}", value(name).unwrap_or("0")),
            (Some("#cmakedefine"), Some(name)) => match value(name) {
                Some(value) => format!("#define {name} {value}").trim_end().to_owned(),
                None => format!("/* #undef {name} */"),
            },
            (Some(first), _) if first.starts_with('@') => value(first.trim_matches('@')).unwrap_or_default().to_owned(),
            _ => line.to_owned(),
        };
        text.push('\n');
    }
    crate::store::write_atomic(to, text)
}

/// Leaves out CMake's files.
pub fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    fs_err::create_dir_all(to)?;
    for entry in fs_err::read_dir(from)? {
        let entry = entry?;
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() {
            copy_tree(&from, &to)?;
        } else if from.extension().is_none_or(|extension| extension != "in" && extension != "txt") {
            copy(&from, &to)?;
        }
    }
    Ok(())
}

/// Copies the contents alone: the sources may be read-only, and the prefix should not be.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    Ok(fs_err::write(to, fs_err::read(from)?)?)
}

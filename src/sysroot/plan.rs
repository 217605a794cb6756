//! Turns a recipe into the units to compile for one triple.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};

use super::definition::Definition;
use super::recipe::{LibraryChanges, Recipe, UnitRule};
use crate::target::Triple;

/// The folder that recipes give for our own sources.
pub const SUPPORT: &str = "support";

/// One run of clang over many sources.
pub struct Unit<'r> {
    /// Unique in the sysroot, and fit for a file name or a symbol.
    pub name: String,
    pub library: &'r str,
    pub changes: &'r LibraryChanges,
    pub rule: &'r UnitRule,
    pub extension: &'r str,
    pub flags: Vec<&'r str>,
    pub optimisation: &'r str,
    /// Folder and file stem.
    pub sources: Vec<(&'r str, &'r str)>,
}

pub struct Plan<'r> {
    /// The heaviest come first, so that the cores finish together.
    pub units: Vec<Unit<'r>>,
    /// What libc's headers declare. Upstream names each source file after the function in it.
    pub functions: BTreeSet<&'r str>,
}

impl<'r> Plan<'r> {
    pub fn new(recipe: &'r Recipe, triple: Triple) -> Result<Self> {
        let mut units = Vec::new();
        for (name, changes) in &recipe.changes.library {
            units.extend(library_units(recipe, name, changes, Definition::of(triple))?);
        }
        units.sort_by_key(|unit| std::cmp::Reverse((unit.rule.weight, unit.sources.len())));
        let sources = units.iter().flat_map(|unit| &unit.sources);
        let functions = sources.filter(|(dir, _)| dir.starts_with("libc/src/")).map(|(_, stem)| *stem);
        let functions = functions.chain(recipe.changes.declare.iter()).collect();
        Ok(Self { units, functions })
    }
}

fn library_units<'r>(
    recipe: &'r Recipe,
    library: &'r str,
    changes: &'r LibraryChanges,
    definition: &'static Definition,
) -> Result<Vec<Unit<'r>>> {
    let (extension, upstream_flags, upstream_groups) = match (&changes.extension, recipe.imported.library.get(library))
    {
        (Some(extension), _) => (extension, &[][..], &[][..]),
        (None, Some(imported)) => (&imported.extension, &imported.flags[..], &imported.group[..]),
        (None, None) => bail!("upstream has no library {library}"),
    };
    let kept = |flags: &'r [String]| {
        let flags = flags.iter().map(String::as_str);
        flags.filter(|flag| !recipe.changes.drop_flags.matches(flag) && !changes.drop_flags.matches(flag))
    };

    // Sources share a unit when they match the same rule and take the same flags.
    let mut batches: BTreeMap<(usize, Vec<&str>, &str), Vec<_>> = BTreeMap::new();
    let groups = upstream_groups.iter().map(|group| (group, true));
    for (group, upstream) in groups.chain(changes.group.iter().map(|group| (group, false))) {
        if group.only.as_ref().is_some_and(|only| *only != definition.short_name) {
            continue;
        }
        let flags: Vec<&str> = kept(&group.flags).collect();
        for (dir, stem) in group.sources.iter() {
            if upstream && changes.drop_sources.matches(dir, stem) {
                continue;
            }
            let takes = |rule: &UnitRule| rule.sources.as_ref().is_none_or(|files| files.matches(dir, stem));
            let rule = changes.unit.iter().position(takes).with_context(|| format!("no unit takes {dir}/{stem}"))?;
            let alone = if changes.unit[rule].apart { stem } else { "" };
            batches.entry((rule, flags.clone(), alone)).or_default().push((dir, stem));
        }
    }

    let mut counts = vec![0; changes.unit.len()];
    let units = batches.into_iter().map(|((index, group_flags, _), sources)| {
        let rule = &changes.unit[index];
        counts[index] += 1;
        let ours = definition.flags.iter().chain(&changes.flags).chain(&rule.flags).map(String::as_str);
        let default_level = if rule.cold { definition.cold_optimisation.as_str() } else { "O3" };
        Unit {
            name: format!("{}{}", rule.name, counts[index]),
            library,
            changes,
            rule,
            extension,
            flags: kept(upstream_flags).chain(group_flags).chain(ours).collect(),
            optimisation: rule.optimisation.as_deref().unwrap_or(default_level),
            sources,
        }
    });
    Ok(units.collect())
}

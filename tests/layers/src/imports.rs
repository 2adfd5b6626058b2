//! Which files of a crate name items of which others.

use std::collections::{BTreeMap, BTreeSet};

use syn::visit::{self, Visit};
use syn::{ItemMod, ItemUse, Path, UseTree};

/// A module, or an item of one, by its path from the crate's root.
pub type Name = Vec<String>;

/// What one file names in its own crate, outside its tests.
#[derive(Default)]
pub struct File {
    module: Name,
    /// What each `use` brings in, by its name in this file.
    aliases: BTreeMap<String, Name>,
    paths: Vec<Name>,
}

impl File {
    pub fn parse(module: Name, source: &str) -> syn::Result<Self> {
        let mut file = Self { module, ..Self::default() };
        file.visit_file(&syn::parse_file(source)?);
        Ok(file)
    }

    fn add_tree(&mut self, mut path: Name, tree: &UseTree) {
        let (name, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_tree(path, &step.tree);
            }
            UseTree::Group(group) => return group.items.iter().for_each(|item| self.add_tree(path.clone(), item)),
            UseTree::Glob(_) => return self.paths.push(path),
            UseTree::Name(item) => (item.ident.to_string(), None),
            UseTree::Rename(item) => (item.ident.to_string(), Some(item.rename.to_string())),
        };
        path.extend(Some(name).filter(|name| name != "self"));
        self.aliases.extend(alias.or(path.last().cloned()).map(|alias| (alias, path.clone())));
        self.paths.push(path);
    }
}

impl Visit<'_> for File {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_tree(Name::new(), &item.tree);
    }

    fn visit_item_mod(&mut self, item: &ItemMod) {
        if item.ident != "tests" {
            visit::visit_item_mod(self, item);
        }
    }

    /// The path in `pub(super)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &Path) {
        self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }
}

/// Each file with the files whose items it names. A re-exported item counts for the file that defines it.
pub fn edges(files: &BTreeMap<Name, File>) -> BTreeSet<(&Name, &Name)> {
    let named = files.values().flat_map(|file| file.paths.iter().map(move |path| (file, path)));
    let edges = named.filter_map(|(file, path)| Some((&file.module, definer(files, file, path)?)));
    edges.filter(|(from, to)| from != to).collect()
}

/// The file that defines what `path` means in `file`. None for a folder, and for what is gone from `files`.
fn definer<'a>(files: &'a BTreeMap<Name, File>, file: &'a File, path: &[String]) -> Option<&'a Name> {
    let (first, rest) = path.split_first()?;
    let module = match first.as_str() {
        "crate" => Name::new(),
        "self" => file.module.clone(),
        "super" => file.module.split_last()?.1.to_vec(),
        _ => [&file.module[..], std::slice::from_ref(first)].concat(),
    };
    match (files.get(&module), file.aliases.get(first).filter(|meant| meant[0] != *first)) {
        (Some(next), _) if rest.is_empty() => Some(&next.module).filter(|module| !is_folder(files, module)),
        (Some(next), _) => definer(files, next, rest),
        (None, Some(meant)) => definer(files, file, &[meant, rest].concat()),
        (None, None) => Some(&file.module),
    }
}

fn is_folder(files: &BTreeMap<Name, File>, module: &Name) -> bool {
    files.keys().any(|other| other.len() > module.len() && other.starts_with(module))
}

//! Reads a crate's source, and finds the files that each file uses. Test code is left out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// A path such as `graph::command::Arg`, from the crate's root unless said otherwise.
type ItemPath = Vec<String>;

/// For each file, those whose items it names. A file is known by its module, and the root is "".
pub type Imports = BTreeMap<String, BTreeSet<String>>;

#[derive(Default)]
struct Module {
    /// The module of the file that holds it. That is itself, unless it is written inline.
    file: ItemPath,
    /// What each `use` and `mod` binds, as written.
    bindings: BTreeMap<String, ItemPath>,
    /// Every path in its code, as written. A `pub use` only passes a name on, and is not here.
    paths: Vec<ItemPath>,
}

#[derive(Default)]
struct Crate(BTreeMap<ItemPath, Module>);

pub fn of_crate(root_file: &Path) -> Imports {
    let mut modules = Crate::default();
    modules.read_file(root_file, root_file.parent().unwrap(), &[]);
    let mut imports = Imports::new();
    for (name, module) in &modules.0 {
        let used = imports.entry(module.file.join("::")).or_default();
        for path in &module.paths {
            let found = modules.resolve(name, path);
            let file = found.map(|found| &modules.0[&found].file);
            used.extend(
                file.filter(|it| **it != module.file)
                    .map(|it| it.join("::")),
            );
        }
    }
    imports
}

fn child(parent: &[String], name: &str) -> ItemPath {
    [parent, &[name.to_owned()]].concat()
}

/// A word or a punctuation mark. Empty for anything else.
fn text(tokens: &[TokenTree], at: usize) -> String {
    match tokens.get(at) {
        Some(token @ (TokenTree::Ident(_) | TokenTree::Punct(_))) => token.to_string(),
        _ => String::new(),
    }
}

fn braces(tokens: &[TokenTree], at: usize) -> Option<Vec<TokenTree>> {
    match tokens.get(at)? {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
            Some(group.stream().into_iter().collect())
        }
        _ => None,
    }
}

fn is_test_attribute(tokens: &[TokenTree], at: usize) -> bool {
    let attribute = tokens.get(at + 1).map(TokenTree::to_string);
    let attribute = attribute.unwrap_or_default().replace(' ', "");
    text(tokens, at) == "#"
        && ["[cfg(test)", "[cfg(all(test"]
            .iter()
            .any(|it| attribute.starts_with(it))
}

/// Reads `a::b` or `a::{b, c as d}` at `at`, and moves past it. Returns each path with the name
/// that a `use` would bind.
fn read_paths(tokens: &[TokenTree], at: &mut usize, start: &[String]) -> Vec<(String, ItemPath)> {
    let mut path = start.to_vec();
    loop {
        if let Some(list) = braces(tokens, *at) {
            *at += 1;
            let items = list.split(|token| token.to_string() == ",");
            let items = items.filter(|item| !item.is_empty());
            return items
                .flat_map(|item| read_paths(item, &mut 0, &path))
                .collect();
        }
        let word = text(tokens, *at);
        *at += 1;
        if word != "self" || path.is_empty() {
            path.push(word);
        }
        if text(tokens, *at) + &text(tokens, *at + 1) != "::" {
            break;
        }
        *at += 2;
    }
    let mut name = path.last().unwrap().clone();
    if text(tokens, *at) == "as" {
        name = text(tokens, *at + 1);
    }
    vec![(name, path)]
}

impl Crate {
    /// `dir` holds the files of the module's children.
    fn read_file(&mut self, file: &Path, dir: &Path, name: &[String]) {
        let code: TokenStream = std::fs::read_to_string(file).unwrap().parse().unwrap();
        self.module(name).file = name.to_vec();
        self.read(&Vec::from_iter(code), dir, name);
    }

    fn module(&mut self, name: &[String]) -> &mut Module {
        self.0.entry(name.to_vec()).or_default()
    }

    fn read(&mut self, tokens: &[TokenTree], dir: &Path, name: &[String]) {
        let mut at = 0;
        while at < tokens.len() {
            if is_test_attribute(tokens, at) {
                while at < tokens.len() && text(tokens, at) != ";" && braces(tokens, at).is_none() {
                    at += 1;
                }
                at += 1;
            } else if text(tokens, at) == "mod" {
                self.read_child(&text(tokens, at + 1), braces(tokens, at + 2), dir, name);
                at += 3;
            } else if text(tokens, at) == "use" {
                let is_public = (1..=2).any(|back| at >= back && text(tokens, at - back) == "pub");
                at += 1;
                for (bound, path) in read_paths(tokens, &mut at, &[]) {
                    if !is_public {
                        self.module(name).paths.push(path.clone());
                    }
                    self.module(name).bindings.insert(bound, path);
                }
            } else if let TokenTree::Group(group) = &tokens[at] {
                self.read(&Vec::from_iter(group.stream()), dir, name);
                at += 1;
            } else if let TokenTree::Ident(_) = &tokens[at] {
                let paths = read_paths(tokens, &mut at, &[]).into_iter();
                let paths = paths.map(|(_, path)| path).filter(|path| path.len() > 1);
                self.module(name).paths.extend(paths);
            } else {
                at += 1;
            }
        }
    }

    fn read_child(
        &mut self,
        word: &str,
        body: Option<Vec<TokenTree>>,
        dir: &Path,
        parent: &[String],
    ) {
        let (name, own_dir) = (child(parent, word), dir.join(word));
        if let Some(body) = body {
            self.module(&name).file = self.module(parent).file.clone();
            self.read(&body, &own_dir, &name);
        } else if own_dir.join("mod.rs").exists() {
            self.read_file(&own_dir.join("mod.rs"), &own_dir, &name);
        } else {
            self.read_file(&own_dir.with_extension("rs"), &own_dir, &name);
        }
    }

    /// The module that defines what `path` names in the module `from`. `None` for another crate's
    /// item.
    fn resolve(&self, from: &[String], path: &[String]) -> Option<ItemPath> {
        let (first, rest) = match path.split_first() {
            Some(parts) => parts,
            None => return Some(from.to_vec()),
        };
        let inner = child(from, first);
        match first.as_str() {
            "crate" => self.resolve(&[], rest),
            "self" => self.resolve(from, rest),
            "super" => self.resolve(&from[..from.len() - 1], rest),
            _ if self.0.contains_key(&inner) => self.resolve(&inner, rest),
            _ => match self.0[from].bindings.get(first) {
                // `use name::name` binds an item of the crate `name`.
                Some(bound) if bound[0] == *first => None,
                Some(bound) => self.resolve(from, &[bound, rest].concat()),
                None => Some(from.to_vec()),
            },
        }
    }
}

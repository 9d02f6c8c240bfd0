//! A generated program, in a form that stays valid when parts of it are cut out.
//!
//! Instructions are text. They read variables, written `$3`, which any block may assign. Printing
//! turns the variables into SSA values and leaves out all that has no effect.

use std::fmt::Write;

use rustc_hash::{FxHashMap, FxHashSet};
use wavec_analysis::ir::Type;

#[derive(Clone)]
pub struct Program {
    /// Each line defines one variable, named by its first word.
    pub globals: Vec<String>,
    /// The kernel first. A function calls only later ones.
    pub functions: Vec<Function>,
    pub metadata: String,
}

#[derive(Clone)]
pub struct Function {
    pub name: String,
    /// From `define` to just before the brace.
    pub header: String,
    pub variables: Vec<Type>,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Default)]
pub struct Block {
    pub lines: Vec<Line>,
    /// The terminator, with `#` for each of the targets.
    pub exit: String,
    pub targets: Vec<usize>,
}

#[derive(Clone)]
pub enum Line {
    /// The program stays well defined if any of the `substitutes` takes this value's place.
    Value {
        name: String,
        text: String,
        substitutes: Vec<String>,
    },
    /// One or more instructions that only make sense together.
    Effect(String),
    Assign(usize, String),
}

/// Rewrites each word that starts with `sigil`.
pub fn map_words(text: &str, sigil: char, mut replace: impl FnMut(&str) -> String) -> String {
    let (mut result, mut rest) = (String::new(), text);
    while let Some(start) = rest.find(sigil) {
        let len = rest[start + 1..]
            .find(|c: char| !c.is_ascii_alphanumeric() && c != '.')
            .unwrap_or(rest.len() - start - 1);
        result += &rest[..start];
        result += &replace(&rest[start..=start + len]);
        rest = &rest[start + len + 1..];
    }
    result + rest
}

fn words(text: &str, sigil: char) -> Vec<String> {
    let mut found = Vec::new();
    map_words(text, sigil, |word| {
        found.push(word.to_owned());
        String::new()
    });
    found
}

impl Program {
    pub fn text(&self) -> String {
        let mut text = String::new();
        for function in &self.functions {
            if text.is_empty() || words(&text, '@').contains(&function.name) {
                text += &function.text();
            }
        }
        let used = words(&text, '@');
        let globals =
            self.globals.iter().filter(|line| used.iter().any(|name| line.split(' ').next() == Some(name)));
        let globals: String = globals.map(|line| format!("{line}\n")).collect();
        format!("target triple = \"amdgcn-amd-amdhsa\"\n{globals}{text}{}\n", self.metadata)
    }
}

/// An instruction of the printed function. One without a name has an effect.
struct Printed {
    block: usize,
    name: Option<String>,
    text: String,
}

impl Function {
    pub fn reachable(&self) -> Vec<bool> {
        let (mut seen, mut stack) = (vec![false; self.blocks.len()], vec![0]);
        while let Some(block) = stack.pop() {
            if !std::mem::replace(&mut seen[block], true) {
                stack.extend(&self.blocks[block].targets);
            }
        }
        seen
    }

    fn text(&self) -> String {
        let (printed, aliases) = self.to_ssa();
        let resolve = |text: &str| map_words(text, '%', |name| follow(&aliases, name).to_owned());
        let definitions: FxHashMap<&str, &str> =
            printed.iter().filter_map(|line| Some((line.name.as_deref()?, line.text.as_str()))).collect();
        let effects = printed.iter().filter(|line| line.name.is_none());
        let mut stack: Vec<String> = effects.flat_map(|line| words(&resolve(&line.text), '%')).collect();
        let mut live = FxHashSet::default();
        while let Some(name) = stack.pop() {
            if let Some(text) = definitions.get(name.as_str()).filter(|_| live.insert(name)) {
                stack.extend(words(&resolve(text), '%'));
            }
        }
        let (mut text, mut current) = (format!("\n{} {{\n", self.header), None);
        for line in printed.iter().filter(|line| line.name.as_ref().is_none_or(|name| live.contains(name))) {
            if current.replace(line.block) != Some(line.block) {
                _ = writeln!(text, "b{}:", line.block);
            }
            let result = line.name.as_ref().map_or(String::new(), |name| format!("{name} = "));
            _ = writeln!(text, "  {result}{}", resolve(&line.text).replace('\n', "\n  "));
        }
        text + "}\n"
    }

    /// Gives every variable a phi in every block, and maps the needless ones to their only value.
    fn to_ssa(&self) -> (Vec<Printed>, FxHashMap<String, String>) {
        let reachable = self.reachable();
        let blocks = || self.blocks.iter().enumerate().filter(|(index, _)| reachable[*index]);
        let (mut bodies, mut incoming) = (Vec::new(), vec![Vec::new(); self.blocks.len()]);
        let phi_name = |block: usize, variable: usize| format!("%v{variable}.{block}");
        for (index, block) in blocks() {
            let initial =
                |variable| if index == 0 { "zeroinitializer".to_owned() } else { phi_name(index, variable) };
            let (mut values, mut body): (Vec<String>, _) =
                ((0..self.variables.len()).map(initial).collect(), Vec::new());
            let read = |text: &str, values: &[String]| {
                map_words(text, '$', |word| values[word[1..].parse::<usize>().unwrap_or(0)].clone())
            };
            for line in &block.lines {
                match line {
                    Line::Assign(variable, value) => values[*variable] = read(value, &values),
                    Line::Effect(text) => {
                        body.push(Printed { block: index, name: None, text: read(text, &values) })
                    }
                    Line::Value { name, text, .. } => body.push(Printed {
                        block: index,
                        name: Some(name.clone()),
                        text: read(text, &values),
                    }),
                }
            }
            let mut targets = block.targets.iter();
            let exit = map_words(&block.exit, '#', |_| format!("label %b{}", targets.next().unwrap_or(&0)));
            body.push(Printed { block: index, name: None, text: read(&exit, &values) });
            block.targets.iter().for_each(|&target| incoming[target].push((index, values.clone())));
            bodies.push(body);
        }
        let phis = || {
            blocks()
                .skip(1)
                .flat_map(|(block, _)| (0..self.variables.len()).map(move |variable| (block, variable)))
        };
        let (mut aliases, mut known) = (FxHashMap::<String, String>::default(), None);
        while known.replace(aliases.len()) != Some(aliases.len()) {
            for (block, variable) in phis() {
                let name = phi_name(block, variable);
                let values = incoming[block].iter().map(|(_, values)| follow(&aliases, &values[variable]));
                let mut others = values.filter(|&value| value != name);
                if let Some(only) = others
                    .next()
                    .filter(|&first| !aliases.contains_key(&name) && others.all(|other| other == first))
                {
                    aliases.insert(name, only.to_owned());
                }
            }
        }
        let mut printed: Vec<Printed> = phis()
            .filter(|&(block, variable)| !aliases.contains_key(&phi_name(block, variable)))
            .map(|(block, variable)| {
                let edges = incoming[block]
                    .iter()
                    .map(|(pred, values)| format!("[ {}, %b{pred} ]", values[variable]));
                let text =
                    format!("phi {} {}", self.variables[variable], edges.collect::<Vec<_>>().join(", "));
                Printed { block, name: Some(phi_name(block, variable)), text }
            })
            .collect();
        printed.extend(bodies.into_iter().flatten());
        printed.sort_by_key(|line| line.block);
        (printed, aliases)
    }
}

fn follow<'a>(aliases: &'a FxHashMap<String, String>, mut name: &'a str) -> &'a str {
    while let Some(next) = aliases.get(name) {
        name = next;
    }
    name
}

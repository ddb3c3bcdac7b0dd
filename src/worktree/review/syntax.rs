//! Tells what kind of thing each piece of a line of code is. The theme gives each kind its colour.

use std::collections::HashMap;
use std::sync::LazyLock;

use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use super::diff::shown;
use super::history::FileContent;
use super::{DiffRow, FileDiff, Sign};

/// Loaded when the first diff is opened, so that neither a start nor a hook pays for it.
static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);
/// A file is read from its top, so lines further down than this stay plain.
const MOST_LINES: usize = 20_000;
const LONGEST_LINE: usize = 500;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shade {
    Plain,
    Comment,
    Text,
    Keyword,
    Constant,
    Function,
    Type,
}

const SHADES: [(&str, Shade); 12] = [
    ("comment", Shade::Comment),
    ("string", Shade::Text),
    ("keyword.operator", Shade::Plain),
    ("keyword", Shade::Keyword),
    ("storage", Shade::Keyword),
    ("constant", Shade::Constant),
    ("entity.name.function", Shade::Function),
    ("support.function", Shade::Function),
    ("variable.function", Shade::Function),
    ("entity.name", Shade::Type),
    ("support", Shade::Type),
    ("markup.heading", Shade::Keyword),
];

/// For each of a diff's rows, the byte at which each shade begins.
pub type Colours = Vec<Vec<(usize, Shade)>>;

/// `None` for a language that is not known, or once `is_wanted` says no.
pub fn colours(diff: &FileDiff, is_wanted: &dyn Fn() -> bool) -> Option<Colours> {
    let lines = || diff.rows.iter().filter_map(DiffRow::line);
    let [old, new] = diff.sides.as_ref()?;
    let last_removed = lines().filter(|line| line.sign == Sign::Removed).map(|line| line.old).max();
    let mut old = shade_file(diff, old.as_ref(), last_removed.unwrap_or(0), is_wanted)?;
    let mut new = shade_file(diff, new.as_ref(), lines().map(|line| line.new).max().unwrap_or(0), is_wanted)?;
    let of_row = |row: &DiffRow| match row.line()? {
        line if line.sign == Sign::Removed => old.remove(&line.old),
        line => new.remove(&line.new),
    };
    Some(diff.rows.iter().map(of_row).map(Option::unwrap_or_default).collect())
}

fn shade_file(
    diff: &FileDiff,
    file: Option<&FileContent>,
    up_to: u32,
    is_wanted: &dyn Fn() -> bool,
) -> Option<HashMap<u32, Vec<(usize, Shade)>>> {
    let lines = file.filter(|file| file.is_text()).map_or(Vec::new(), FileContent::lines);
    let mut names = [diff.path.file_name(), diff.path.extension()].into_iter().flatten();
    let by_name = names.find_map(|name| SYNTAXES.find_syntax_by_extension(name.to_str()?));
    let by_first_line = || SYNTAXES.find_syntax_by_first_line(&shown(lines.first()?));
    let mut shaded = HashMap::new();
    let Some(syntax) = by_name.or_else(by_first_line) else { return Some(shaded) };
    let shades: Vec<(Scope, Shade)> =
        SHADES.iter().filter_map(|(name, shade)| Some((Scope::new(name).ok()?, *shade))).collect();
    let (mut state, mut stack) = (ParseState::new(syntax), ScopeStack::new());
    let shade_of = |stack: &ScopeStack| {
        let mut scopes = stack.as_slice().iter().rev();
        scopes
            .find_map(|scope| shades.iter().find(|(kind, _)| kind.is_prefix_of(*scope)))
            .map_or(Shade::Plain, |(_, shade)| *shade)
    };
    for (number, line) in (1..=up_to).zip(lines).take(MOST_LINES).filter(|(_, line)| line.len() <= LONGEST_LINE) {
        if !is_wanted() {
            return None;
        }
        let mut starts = vec![(0, shade_of(&stack))];
        for (offset, change) in state.parse_line(&(shown(line) + "\n"), &SYNTAXES).ok()? {
            stack.apply(&change).ok()?;
            starts.push((offset, shade_of(&stack)));
        }
        starts.dedup_by_key(|(_, shade)| *shade);
        shaded.insert(number, starts);
    }
    Some(shaded)
}

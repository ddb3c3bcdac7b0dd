//! Tells what a formatter does to code from what a person does.

/// The first words of the statements that formatters sort.
const IMPORTS: [&str; 6] = ["import", "from", "use", "mod", "require", "#include"];

/// Whether two texts have the same words and signs, however they are spaced and quoted and their imports are ordered.
pub fn differ_only_in_layout(one: &[u8], other: &[u8]) -> bool {
    let (one, other) = (String::from_utf8_lossy(one), String::from_utf8_lossy(other));
    substance(&one) == substance(&other)
}

/// The parts of the imports, sorted, and then all others as they come.
fn substance(text: &str) -> Vec<&str> {
    let (mut imports, mut others) = (Vec::new(), Vec::new());
    let mut open_brackets = 0;
    for line in text.lines() {
        let keyword = line.split_whitespace().find(|word| *word != "pub").unwrap_or_default();
        if open_brackets > 0 || IMPORTS.contains(&keyword) {
            open_brackets += line.matches(['(', '{']).count();
            open_brackets = open_brackets.saturating_sub(line.matches([')', '}']).count());
            imports.extend(parts(line));
        } else {
            others.extend(parts(line));
        }
    }
    imports.sort_unstable();
    imports.extend(others);
    imports
}

/// The words and the signs of operators.
fn parts(line: &str) -> impl Iterator<Item = &str> {
    let is_in_word = |char: char| char.is_alphanumeric() || char == '_';
    line.split_inclusive(move |char| !is_in_word(char)).flat_map(move |piece| {
        let (word, sign) = piece.split_at(piece.trim_end_matches(|char| !is_in_word(char)).len());
        [word, sign.trim_matches(|char| !"+-*/%<>=!&|^#".contains(char))].into_iter().filter(|part| !part.is_empty())
    })
}

#[cfg(test)]
mod tests {
    use super::differ_only_in_layout;

    #[test]
    fn spacing_quotes_and_the_order_of_imports_are_layout_and_nothing_else_is() {
        for (old, new, is_layout) in [
            ("f('a',b+1)", "f(\n    \"a\",\n    b + 1,\n)", true),
            ("import os\nfrom a import (c,\n b)\nf()", "from a import b, c\nimport os\n\nf()", true),
            ("import (\n\"os\"\n\"fmt\"\n)", "import (\n\t\"fmt\"\n\t\"os\"\n)", true),
            ("x = 1", "x = -1", false),
            ("x = a - b", "x = b - a", false),
            ("import os\ncheck()\nsave()", "import os\nsave()\ncheck()", false),
        ] {
            assert_eq!(differ_only_in_layout(old.as_bytes(), new.as_bytes()), is_layout, "{old} to {new}");
        }
    }
}

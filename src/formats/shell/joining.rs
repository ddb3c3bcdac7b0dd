//! Makes one command line of several, which passes only if each of them does.

use super::tokens::parse;

/// Each starts in the same folder, whatever the one before it did.
pub fn all_of(commands: &[String]) -> String {
    let enclosed = |command: &String| match command {
        _ if commands.len() == 1 || is_simple(command) && !command.starts_with("cd ") => command.clone(),
        _ if command.contains('#') => format!("({command}\n)"),
        _ => format!("({command})"),
    };
    commands.iter().map(enclosed).collect::<Vec<_>>().join(" && ")
}

/// A shell gives a script the status of its last line. This gives it that of the first one that fails.
pub fn stopping_at_failure(script: &str) -> String {
    let Some(tree) = parse(script).filter(|tree| !tree.root_node().has_error()) else { return script.into() };
    let starts_line = |at: &usize| script[..*at].trim_end_matches([' ', '\t']).ends_with('\n') || *at == 0;
    let (root, mut cursor) = (tree.root_node(), tree.walk());
    let mut cuts: Vec<usize> = root.named_children(&mut cursor).map(|node| node.start_byte()).collect();
    cuts.retain(starts_line);
    cuts.push(script.len());
    let mut statements: Vec<&str> = cuts.windows(2).map(|cut| script[cut[0]..cut[1]].trim()).collect();
    statements.retain(|statement| !statement.starts_with('#'));
    if statements.len() < 2 {
        return script.into();
    }
    let enclosed =
        |statement: &&str| if is_simple(statement) { (*statement).into() } else { format!("{{ {statement}\n}}") };
    statements.iter().map(enclosed).collect::<Vec<String>>().join(" && ")
}

fn is_simple(command: &str) -> bool {
    !command.contains([';', '|', '&', '#', '\n'])
}

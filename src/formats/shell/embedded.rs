//! What a Python, JavaScript, Ruby or Perl script that is written out in a command line does to files.

use super::footprint::TouchKind;

const CALLS_THAT_WRITE: [&str; 6] = ["write_text", "write_bytes", "writeFile", "appendFile", "File.write", "inplace"];
const MODES_THAT_WRITE: [&str; 9] = ["w", "wb", "w+", "a", "ab", "r+", "x", ">", ">>"];
const CALLS_THAT_REMOVE: [&str; 4] = ["remove", "unlink", "rmSync", "rmtree"];

/// The files that a script names in quotes, if it writes or deletes any, less those that it plainly only reads.
pub fn files_in_script(script: &str) -> Vec<(&str, TouchKind)> {
    let pieces: Vec<&str> = script.split(['\'', '"']).collect();
    let opens_to_write = script.contains("open") && pieces.iter().any(|piece| MODES_THAT_WRITE.contains(piece));
    let writes = opens_to_write || CALLS_THAT_WRITE.iter().any(|call| script.contains(call));
    let removes = CALLS_THAT_REMOVE.iter().any(|call| script.contains(call));
    let mut files = Vec::new();
    for (nth, name) in pieces.iter().enumerate().skip(1) {
        let is_name = !name.is_empty() && name.chars().all(|char| char.is_alphanumeric() || "._-/".contains(char));
        let (before, after) = (pieces[nth - 1], pieces.get(nth + 1).copied().unwrap_or_default());
        let is_read = (before.ends_with("open(") && after.starts_with(')'))
            || after.starts_with(").read")
            || before.ends_with("readFileSync(")
            || pieces.get(nth + 2).is_some_and(|mode| ["r", "rb"].contains(mode));
        if is_name && !is_read && name.contains(char::is_alphanumeric) && !files.iter().any(|(known, _)| known == name)
        {
            files.extend(writes.then_some((*name, TouchKind::Writes)));
            files.extend(removes.then_some((*name, TouchKind::Removes)));
        }
    }
    files
}

//! Reads what is right in a config file, so that one slip doesn't undo a setting such as `keep = false`.

use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use super::{Config, Fault, fault};

const MOST_FAULTS: usize = 20;

/// The settings, and why any were left out. It fails where none can be trusted, as in a file that isn't TOML.
pub(super) fn config(text: &str) -> Result<(Config, Vec<Fault>), Fault> {
    let mut file = DeTable::parse(text)?;
    let mut left_out = Vec::new();
    loop {
        let fault = match read(&file) {
            Ok(config) => {
                left_out.sort_by_key(|fault: &Fault| fault.offset);
                return Ok((config, left_out));
            }
            Err(fault) => fault,
        };
        if left_out.len() == MOST_FAULTS || !remove_at(file.get_mut(), fault.offset) {
            return Err(fault);
        }
        left_out.push(fault);
    }
}

fn read(file: &Spanned<DeTable>) -> Result<Config, Fault> {
    match fault::misplaced(file.get_ref()) {
        Some(fault) => Err(fault),
        None => Ok(Config::deserialize(Deserializer::from(file.clone()))?),
    }
}

/// Removes the innermost entry that is written at this offset, and says whether there was one.
fn remove_at(table: &mut DeTable, offset: usize) -> bool {
    let mut sections = table.iter_mut().filter_map(|(_, value)| match value.get_mut() {
        DeValue::Table(section) => Some(section),
        _ => None,
    });
    if sections.any(|section| remove_at(section, offset)) {
        return true;
    }
    let entry = table.iter().find(|(name, value)| name.span().contains(&offset) || value.span().contains(&offset));
    entry.map(|(name, _)| name.clone()).is_some_and(|name| table.remove(&name).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_faulty_setting_leaves_the_others_in_force() {
        for (top, end) in [
            ("mous = false", ""),
            ("mouse = 'no'", ""),
            ("scrollback = -1", ""),
            ("reports = [\n'a.md',\n7,\n]", ""),
            ("notify = { bel = false }", ""),
            ("notify.bell = 0", ""),
            ("rules = 'off'", ""),
            ("[mouse]\non = false", ""),
            ("[[notify]]\nbell = false", ""),
            ("", "max_age_days = '30'"),
            ("", "mouse = false"),
            ("", "[notfy]\nbell = false\ncommand = 'say'"),
            ("", "[rules]\none_editor = 'warning'"),
            ("", "[rules]\none_edtor = 'warn'"),
            ("", "[keys]\nhelp = 1"),
        ] {
            let (mut read, left_out) = config(&format!("teams = false\n{top}\n[runs]\nkeep = false\n{end}")).unwrap();
            assert_eq!(left_out.len(), 1, "{top}{end}");
            assert!(!read.teams && !read.runs.keep, "{top}{end}");
            (read.teams, read.runs.keep) = (true, true);
            assert_eq!(read, Config::default(), "{top}{end}");
        }
    }

    #[test]
    fn faults_come_in_the_order_of_the_file() {
        let (_, left_out) = config("tems = 1\nasci = 1").unwrap();
        assert_eq!(left_out.iter().map(|fault| fault.offset).collect::<Vec<_>>(), [0, 9]);
    }

    #[test]
    fn a_file_that_is_not_toml_or_is_all_faults_is_refused_whole() {
        assert!(config("[runs]\nmax_age_days = 3 0").is_err());
        let unknown = |count: usize| config(&(0..count).map(|n| format!("setting{n} = 1\n")).collect::<String>());
        assert_eq!(unknown(MOST_FAULTS).unwrap().1.len(), MOST_FAULTS);
        assert!(unknown(MOST_FAULTS + 1).is_err());
    }
}

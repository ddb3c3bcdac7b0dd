//! What the manual names exists, and what exists is in the manual.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crew::base::files::{entries, files_below};
use crew::formats::config::KEYS;
use crew::run::config::Config;
use crew::tui::app::{Keymap, label};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

use super::reference::commands;
use super::{page, root};

#[derive(Default)]
struct Page {
    path: PathBuf,
    text: String,
    /// Its code spans, and the commands in its shell examples.
    code: Vec<String>,
    links: Vec<String>,
    anchors: Vec<String>,
}

impl Page {
    fn read(path: PathBuf) -> Self {
        let text = fs::read_to_string(&path).unwrap();
        let mut page = Self { path, text: text.clone(), ..Self::default() };
        let (mut prompt, mut heading) = (None, None);
        for event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string())
                }
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(kind))) if &*kind == "sh" => prompt = Some(""),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(kind))) if &*kind == "console" => prompt = Some("$ "),
                Event::End(TagEnd::CodeBlock) => prompt = None,
                Event::Start(Tag::Heading { .. }) => heading = Some(String::new()),
                Event::End(TagEnd::Heading(_)) => page.anchors.extend(heading.take()),
                Event::Code(text) | Event::Text(text) if heading.is_some() => {
                    let kept = text.to_lowercase().replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "");
                    heading = heading.map(|start| start + &kept.replace(' ', "-"));
                }
                Event::Code(text) => page.code.push(text.to_string()),
                Event::Text(text) => {
                    page.code.extend(text.lines().filter_map(|line| line.strip_prefix(prompt?)).map(str::to_owned));
                }
                _ => {}
            }
        }
        page
    }
}

fn manual() -> Vec<Page> {
    let pages = entries(&page("")).into_iter().filter(|path| path.extension().is_some_and(|kind| kind == "md"));
    pages.map(Page::read).collect()
}

/// The manual, the README and the changelog.
fn pages() -> Vec<Page> {
    manual().into_iter().chain(["README.md", "CHANGELOG.md"].map(|name| Page::read(root().join(name)))).collect()
}

#[track_caller]
fn assert_none(what: &str, found: impl IntoIterator<Item = String>) {
    assert_eq!(found.into_iter().collect::<BTreeSet<_>>(), BTreeSet::new(), "{what}");
}

fn matches(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

/// All the code and prompts that crew is made of.
fn source() -> String {
    files_below(&root().join("src")).iter().filter_map(|file| fs::read_to_string(file).ok()).collect()
}

#[test]
fn every_link_leads_somewhere_and_every_page_has_one_from_the_readme() {
    let pages = pages();
    let is_broken = |from: &Page, link: &str| {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let target = if file.is_empty() { from.path.clone() } else { from.path.with_file_name(file) };
        !target.exists() || !anchor.is_empty() && !Page::read(target).anchors.iter().any(|known| known == anchor)
    };
    let mut broken = Vec::new();
    for page in &pages {
        let links = page.links.iter().filter(|link| !link.starts_with("https://") && is_broken(page, link));
        broken.extend(links.map(|link| format!("{}: {link}", page.path.display())));
    }
    assert_none("links to nowhere", broken);

    let readme = Page::read(root().join("README.md"));
    let names = manual().into_iter().map(|page| page.path.strip_prefix(root()).unwrap().display().to_string());
    assert_none("pages that the README leaves out", names.filter(|name| !readme.links.contains(name)));
    let is_shown = |picture: &Path| {
        pages.iter().flat_map(|page| &page.links).any(|link| picture.ends_with(link.trim_start_matches("../")))
    };
    let unshown = entries(&root().join("screenshots")).into_iter().filter(|picture| !is_shown(picture));
    assert_none("pictures that no page shows", unshown.map(|picture| picture.display().to_string()));
}

fn has_flag(command: &clap::Command, flag: &str) -> bool {
    command
        .get_arguments()
        .any(|argument| argument.get_long().is_some_and(|long| flag.strip_prefix("--") == Some(long)))
}

/// The word in a command line of crew's that crew doesn't know, if there is one.
fn unknown_word(line: &str, claudes: &str) -> Option<String> {
    let mut crew = <crew::cli::Cli as clap::CommandFactory>::command();
    crew.build();
    let mut command = &crew;
    let mut words =
        line.split_whitespace().skip(1).take_while(|word| !["--", "[--", "#", "|", "&&", "||", ">"].contains(word));
    while let Some(word) = words.next() {
        let flag = word.trim_matches(['[', ']']).split('=').next().unwrap();
        let is_top = command.get_name() == "crew";
        if let Some(below) = command.find_subcommand(word) {
            command = below;
        } else if flag.starts_with("--") {
            let is_known = has_flag(command, flag) || is_top && claudes.contains(flag);
            if !is_known {
                return Some(flag.into());
            }
            let is_switch =
                |argument: &clap::Arg| argument.get_long() == Some(&flag[2..]) && !argument.get_action().takes_values();
            if !command.get_arguments().any(is_switch)
                && words.clone().next().is_some_and(|value| !value.starts_with("--"))
            {
                words.next();
            }
        } else if word.starts_with('"') {
            words.find(|word| word.ends_with('"'));
        } else if command.has_subcommands() && word.chars().all(|letter| letter.is_ascii_lowercase()) {
            return Some(word.into());
        }
    }
    None
}

#[test]
fn every_command_and_flag_that_is_named_exists() {
    let claudes = fs::read_to_string(root().join("src/claude/arguments/vocabulary.rs")).unwrap() + " --help --version";
    for (line, unknown) in [("crew rusn", "rusn"), ("crew runs --prun", "--prun"), ("crew --theme x ctl wiat", "wiat")]
    {
        assert_eq!(unknown_word(line, &claudes).as_deref(), Some(unknown));
    }
    let (commands, source) = (commands(), source());
    let mut unknown = Vec::new();
    for page in pages() {
        for code in &page.code {
            let lines = matches(r"(?:^|&& |\| |\$\()(crew [^|&)]*)", code.trim_start());
            unknown
                .extend(lines.iter().filter_map(|line| Some(format!("{} in `{line}`", unknown_word(line, &claudes)?))));
            // A flag by itself is crew's, or one that crew knows of another program.
            let is_known =
                |flag: &String| commands.iter().any(|command| has_flag(command, flag)) || source.contains(flag);
            unknown.extend(matches(r"^(--[a-z][a-z-]+)", code).into_iter().filter(|flag| !is_known(flag)));
        }
    }
    assert_none("unknown words", unknown);
}

#[test]
fn every_key_that_is_named_exists() {
    let keymap = Keymap::default();
    let keys: Vec<String> = keymap.bindings().flat_map(|(_, keys)| keys.iter().map(|key| label(*key))).collect();
    let pressed: Vec<String> =
        pages().iter().flat_map(|page| matches(r"[Pp]ress(?:ing)?\s+`([^`]+)`", &page.text)).collect();
    assert!(pressed.len() > 10);
    assert_none(
        "keys that do nothing",
        pressed.into_iter().filter(|key| !keys.contains(key) && key.parse::<u8>().is_err()),
    );
}

#[test]
fn every_setting_is_in_the_manual_and_every_one_that_is_named_exists() {
    let settings = fs::read_to_string(page("configuration.md")).unwrap();
    let users = matches(r"(\w+): ", &format!("{:?}", Config::default()));
    let is_missing =
        |name: &String| !settings.contains(&format!("{name} = ")) && !settings.contains(&format!("\n[{name}]"));
    assert_none("the user's settings", users.into_iter().filter(is_missing));

    let code: Vec<String> = manual().into_iter().flat_map(|page| page.code).collect();
    assert_none("the project's settings", KEYS.map(str::to_owned).into_iter().filter(|key| !code.contains(key)));

    // Settings, rules, fields of JSON and variables all have names of this form.
    let tests: String = ["tests", "benches"]
        .iter()
        .flat_map(|folder| files_below(&root().join(folder)))
        .filter_map(|file| fs::read_to_string(file).ok())
        .collect();
    let libraries = "INSTA_UPDATE XDG_CONFIG_HOME";
    let known = (source() + &tests + libraries).to_lowercase().replace('_', "");
    let named = code.iter().flat_map(|code| matches(r"^([A-Za-z]+(?:_[A-Za-z]+)+)(?:$|[:=]| =)", code));
    assert_none("unknown names", named.filter(|name| !known.contains(&name.to_lowercase().replace('_', ""))));
}

#[test]
fn the_manual_is_short_and_has_no_placeholder() {
    let words: usize = manual().iter().map(|page| page.text.split_whitespace().count()).sum();
    assert!(words < 20_000, "{words} words");
    assert_none("placeholders", pages().iter().flat_map(|page| matches(r"(@@\w+@@|TODO\b|TBD\b)", &page.text)));
}

//! Makes the demo and the pictures in `screenshots/`. These write into the project, so they run only when asked for.

mod backlog;
mod hosts;
mod shop;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crew::base::files::entries;
use crew::run::pane::Emulator;
use ratatui::prelude::*;

use crate::stage::terminal::{ENTER, ESC, TOGGLE, Terminal};
use crate::stage::{CREW, Stage, clients, fixture, pick, picture};
use crate::views::{self, Moment};

const SIZE: (u16, u16) = (132, 36);

fn screen_at(crew: &Terminal, (width, height): (u16, u16)) -> Buffer {
    let mut screen = Buffer::empty(Rect::new(0, 0, width, height));
    let mut copy = Emulator::new(screen.area.as_size(), 0);
    copy.feed(&crew.screen().raw);
    copy.render(screen.area, &mut screen);
    // The scripted model knows each agent by such a word, which is no part of a real prompt.
    let is_role =
        |cells: &[ratatui::buffer::Cell]| cells.iter().map(|cell| cell.symbol()).eq(["R", "O", "L", "E", "="]);
    while let Some(start) = screen.content.windows(5).position(is_role) {
        for cell in screen.content[start..].iter_mut().take_while(|cell| ![" ", "│"].contains(&cell.symbol())) {
            cell.set_symbol(" ");
        }
    }
    screen
}

/// Plays `fixtures/scripts/demo.json` through the real client, and returns the screen at each turn of its story.
fn play_demo() -> (Stage, Vec<(&'static str, Buffer)>) {
    let script = serde_json::from_slice(&fs::read(fixture("scripts/demo.json")).unwrap()).unwrap();
    let mut stage = Stage::with(clients::CURRENT, "shop", script);
    stage.terminal.size = SIZE;
    stage.write_home(".local/state/crew/greeted", "");
    shop::set_up(&stage);
    let mut screens = Vec::new();
    let mut look = |name, crew: &Terminal| screens.push((name, screen_at(crew, SIZE)));

    let mut crew =
        stage.start(&["--allowedTools", "Write", "Edit", "Bash(node *)", "Bash(git diff *)", "Bash(./screenshot *)"]);
    look("", crew.press("/crew:team let me filter orders by date").see("orders by date"));
    look("lead", crew.press(ENTER).see("Both developers are at work"));
    look("", crew.press(TOGGLE).press("2").see("Edit web/orders.js"));
    look("", crew.see("may crew run").press("e").answer("$ node --test test/api", ""));
    crew.press("y").see("T1 is done");
    stage.model.open("loosen");
    look("agents", crew.see("assert.ok(between"));
    crew.see("may crew run").press("e").answer("$ node --test test/page", "y");
    look("doubt", crew.see("doubtful pass on T2").press("e").answer("crew doubts", ""));
    crew.press(ESC).see_no("╭ ! ").press("6").see("hunk 1").press("JJ").see("assert.ok(between");
    look("", crew.press("\t\t/assert.ok").press(ENTER).see("Match 1 of 1"));
    look("", crew.press("cPut this back. The 14th belongs in the range.").see("belongs in the range"));
    look("changes", crew.press(ENTER).see_no("Enter keeps"));
    crew.press("S");
    stage.hear("front", "Put this back");
    crew.press("e").answer("crew doubts", "n").see("Send it back").press("See my comment.").press(ENTER);
    stage.model.open("mend");
    look("", crew.press("2").see("T2 is mended"));
    stage.until("both tasks", |status| pick(&status["tasks"], "status") == ["completed"; 2]);
    stage.crew_says(&["ctl", "wait"]);
    stage.crew_says(&["evidence", "--check", "--proved"]);
    look("evidence", crew.press("5J").see("The check passes").see("▀").see_no(" … "));
    look("usage", crew.press("7").see("By agent"));
    crew.quit();
    (stage, screens)
}

#[test]
#[ignore = "rewrites fixtures/demo"]
fn demo() {
    let (stage, _) = play_demo();
    let run = stage.store().runs().remove(0);
    let mut journal = fs::read_to_string(&run.journal).unwrap();
    for copy in entries(&run.pictures()) {
        let bytes = fs::read(&copy).unwrap();
        let is_same = |name: &&str| fs::read(stage.home.join(format!("{name}.png"))).unwrap() == bytes;
        let name = shop::PAGES.map(|(name, ..)| name).into_iter().find(is_same).unwrap();
        fs::write(fixture(&format!("demo/pictures/{name}.png")), bytes).unwrap();
        journal = journal.replace(copy.to_str().unwrap(), &format!("{name}.png"));
    }
    journal = journal.replace(stage.project.parent().unwrap().to_str().unwrap(), "/demo");
    for role in ["back", "front", "qa2", "qa3", "qa"] {
        journal = journal.replace(&format!(" ROLE={role}"), "").replace(&format!("ROLE={role} "), "");
    }
    fs::write(fixture("demo/journal.jsonl"), journal).unwrap();
    let text = |path: PathBuf| Some((path.file_name()?.to_str()?.to_owned(), fs::read_to_string(&path).ok()?));
    let files: BTreeMap<String, String> = entries(&run.objects()).into_iter().filter_map(text).collect();
    fs::write(fixture("demo/files.json"), serde_json::to_string_pretty(&files).unwrap() + "\n").unwrap();
}

#[test]
#[ignore = "rewrites screenshots/"]
fn screenshots() {
    let save = |name: &str, bytes: &[u8]| {
        fs::write(Path::new(env!("CARGO_MANIFEST_DIR")).join("screenshots").join(name), bytes).unwrap();
    };
    let sprint = views::screen(views::app(Moment::End, "light", SIZE), "5");
    save("sprint.png", &picture::of_screen(&sprint, picture::LIGHT));

    let (stage, screens) = play_demo();
    let pages = shop::PAGES.map(|(name, ..)| fs::read(stage.home.join(format!("{name}.png"))).unwrap());
    let mut frames = Vec::new();
    for (name, screen) in screens {
        let mut png = picture::of_screen(&screen, picture::DARK);
        if name == "evidence" {
            png = picture::sharpened(&png, &screen, &pages);
        }
        if !name.is_empty() {
            save(&format!("{name}.png"), &png);
        }
        frames.push(png);
    }
    save("demo.gif", &picture::animation(&frames));
}

const THEMES: [(&str, [&str; 2]); 5] = [
    ("default", picture::DARK),
    ("dark", picture::DARK),
    ("light", picture::LIGHT),
    ("high-contrast", picture::DARK),
    ("colorblind", picture::DARK),
];

/// The demo's backlog, a doubt in its queue, and a goal's commit.
fn backlog_screens(theme: &str, size: (u16, u16)) -> [Buffer; 3] {
    let mut stage = Stage::without_claude("shop");
    stage.terminal.size = size;
    let demo = stage.open(CREW, &["--theme", theme, "demo", "--backlog"]);
    [
        screen_at(demo.see("1 needs you").see("q quit"), size),
        screen_at(demo.press("e").answer("crew doubts", ""), size),
        screen_at(demo.press(ESC).see_no("╭ ! ").press("jv").see("Proved by crew"), size),
    ]
}

/// Every screen at two sizes in every theme, for judging a change by eye.
#[test]
#[ignore = "writes pictures to target/tmp/gallery"]
fn gallery() {
    const ACROSS: u16 = 3;
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("gallery");
    fs::create_dir_all(&folder).unwrap();
    for ((theme, colors), size) in THEMES.into_iter().flat_map(|theme| [(theme, (80, 24)), (theme, (120, 35))]) {
        let of_runs = views::SCREENS.map(|(_, moment, keys)| views::screen(views::app(moment, theme, size), keys));
        let screens = [&backlog_screens(theme, size)[..], &of_runs].concat();
        for (page, screens) in screens.chunks((ACROSS * ACROSS).into()).enumerate() {
            let mut sheet = Buffer::empty(Rect::new(0, 0, (size.0 + 2) * ACROSS, (size.1 + 1) * ACROSS));
            for (screen, nth) in screens.iter().zip(0..) {
                let (left, top) = (nth % ACROSS * (size.0 + 2), nth / ACROSS * (size.1 + 1));
                screen.area.positions().for_each(|at| sheet[(left + at.x, top + at.y)] = screen[at].clone());
            }
            fs::write(folder.join(format!("{theme}-{}-{page}.png", size.0)), picture::of_screen(&sheet, colors))
                .unwrap();
        }
    }
}

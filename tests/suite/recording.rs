//! Makes the demo and the pictures in `screenshots/`. These write into the project, so they run only when asked for.

use std::fs;
use std::path::Path;

use crew::journal::Store;
use crew::pane::Emulator;
use ratatui::prelude::*;

use crate::stage::terminal::{TOGGLE, Terminal};
use crate::stage::{Stage, clients, fixture, picture};
use crate::views::{self, Moment};

const CHECK: &str = r#"case "$*" in
  api) echo "4 passed" ;;
  "web --quick") echo "2 passed" ;;
  web) grep -q endOfDay web/orders.js && echo "3 passed" && exit
       echo "FAIL includes the last day: expected 4 orders, got 3"; echo "2 passed, 1 failed"; exit 1 ;;
esac"#;
const SCREENSHOT: &str = r#"page=before; grep -q dateField web/orders.js && page=round-1; grep -q endOfDay web/orders.js && page=round-2
mkdir -p .team/qa && cp "$HOME/$page.png" "$1" && echo "Saved $1""#;
/// Each picture of the demo's made-up page: its name, whether it has the date fields, and the orders that it lists.
const PAGES: [(&str, bool, usize); 3] = [("before", false, 6), ("round-1", true, 3), ("round-2", true, 4)];

fn page(has_fields: bool, orders: usize) -> Vec<u8> {
    let field = |x: u32, date: &str| {
        format!(
            r##"<rect x="{x}" y="80" width="170" height="44" rx="6" fill="#ffd98a"/><text x="{}" y="109">{date}</text>"##,
            x + 20
        )
    };
    let fields = if has_fields { field(30, "1 March") + &field(220, "14 March") } else { String::new() };
    let rows = [2, 7, 11, 14, 19, 25].iter().take(orders).zip(0..).map(|(day, nth)| {
        let y = if has_fields { 145 } else { 80 } + nth * 52;
        format!(r##"<rect x="30" y="{y}" width="580" height="38" rx="4" fill="#b9cdf0"/><text x="50" y="{}">Order {}, {day} March</text>"##, y + 26, 1041 + nth)
    });
    picture::from_svg(&format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="640" height="400" font-family="DejaVu Sans" font-size="20"><rect width="640" height="400" fill="#fff"/>
            <rect width="640" height="60" fill="#27468c"/><text x="30" y="39" fill="#fff" font-size="26">Orders</text>{fields}{}</svg>"##,
        rows.collect::<String>()
    ))
}

/// Plays `fixtures/scripts/demo.json` through the real client. `look` sees the screen once T2 has failed.
fn play_demo(look: impl FnOnce(&Terminal)) -> Stage {
    let mut stage = Stage::with(
        clients::CURRENT,
        "shop",
        serde_json::from_slice(&fs::read(fixture("scripts/demo.json")).unwrap()).unwrap(),
    );
    stage.terminal.size = (150, 38);
    stage.write("api/orders.js", "export function list(orders, query) {\n  return orders;\n}\n");
    stage.write("web/orders.js", "export function page(orders, reload) {\n  return table(orders);\n}\n");
    stage.install("npm", "echo added 1 package");
    stage.install("check", CHECK);
    stage.install("screenshot", SCREENSHOT);
    stage.shell("mv ../bin/check ../bin/screenshot .");
    stage.commit();
    PAGES.iter().for_each(|(name, has_fields, orders)| {
        stage.write(stage.home.join(format!("{name}.png")), page(*has_fields, *orders))
    });

    let mut crew = stage.start(&["--allowedTools", "Write", "Edit", "Bash(./check *)", "Bash(./screenshot *)"]);
    crew.say("/crew:team let me filter orders by date")
        .see("! dev-frontend asks to run")
        .press(TOGGLE)
        .answer("$ npm install", "y");
    look(crew.see("Edit web/orders.js").see("T2 FAIL").see("Fix round 1 of 3."));
    crew.see("Both tasks passed");
    stage.until_state("lead", "idle");
    crew.say("/crew:squad verify the date filter").see("Approved, with two notes");
    stage.until_state("lead", "idle");
    crew.press(TOGGLE);
    crew.quit();
    stage
}

#[test]
#[ignore = "rewrites fixtures/demo"]
fn demo() {
    let stage = play_demo(|_| {});
    let run = Store::new(&stage.home.join(".local/state/crew")).runs().remove(0);
    let mut journal = fs::read_to_string(&run.journal).unwrap();
    for copy in crew::files::entries(&run.pictures()) {
        let bytes = fs::read(&copy).unwrap();
        let (name, ..) =
            PAGES.iter().find(|(name, ..)| fs::read(stage.home.join(format!("{name}.png"))).unwrap() == bytes).unwrap();
        fs::write(fixture(&format!("demo/pictures/{name}.png")), bytes).unwrap();
        journal = journal.replace(copy.to_str().unwrap(), &format!("{name}.png"));
    }
    journal = journal.replace(stage.project.parent().unwrap().to_str().unwrap(), "/demo");
    for role in ["back", "front", "qa", "qa2", "qa3", "a", "b"] {
        journal = journal.replace(&format!("ROLE={role} "), "");
    }
    fs::write(fixture("demo/journal.jsonl"), journal).unwrap();
}

#[test]
#[ignore = "rewrites screenshots/"]
fn screenshots() {
    let save = |name: &str, png: Vec<u8>| {
        fs::write(Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("screenshots/{name}.png")), png).unwrap()
    };
    for (name, moment, keys, theme, size) in [
        ("agents", Moment::Fixing, "2jj", "dark", (150, 40)),
        ("escalation", Moment::Asking, "2e", "dark", (120, 30)),
        ("evidence", Moment::Proved, "5J", "dark", (150, 42)),
        ("sprint", Moment::End, "5", "light", (150, 36)),
        ("usage", Moment::End, "7", "dark", (150, 42)),
    ] {
        let screen = views::screen(views::app(moment, theme, size), keys);
        save(name, picture::of_screen(&screen, if theme == "light" { picture::LIGHT } else { picture::DARK }));
    }
    play_demo(|crew| {
        let mut screen = Buffer::empty(Rect::new(0, 0, 150, 38));
        let mut copy = Emulator::new(screen.area.as_size(), 0);
        copy.feed(&crew.screen().raw);
        copy.render(screen.area, &mut screen);
        save("lead", picture::of_screen(&screen, picture::DARK));
    });
}

/// Every view at three sizes, empty, typical and crowded, dark and light, for judging a change by eye.
#[test]
#[ignore = "writes pictures under target/"]
fn gallery() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("gallery");
    fs::create_dir_all(&folder).unwrap();
    for (moment, size) in [Moment::Empty, Moment::Proved, Moment::Crowded]
        .into_iter()
        .flat_map(|moment| [(80, 24), (120, 35), (200, 55)].map(|size| (moment, size)))
    {
        for (theme, colors) in [("default", picture::DARK), ("light", picture::LIGHT)] {
            // All of them on one sheet, three across.
            let mut sheet = Buffer::empty(Rect::new(0, 0, (size.0 + 2) * 3, (size.1 + 1) * 3));
            for (keys, nth) in ["1", "2", "3", "4", "5J", "6", "7", "?", "e"].into_iter().zip(0..) {
                let screen = views::screen(views::app(moment, theme, size), keys);
                for at in screen.area.positions() {
                    sheet[(at.x + nth % 3 * (size.0 + 2), at.y + nth / 3 * (size.1 + 1))] = screen[at].clone();
                }
            }
            fs::write(folder.join(format!("{moment:?}-{}-{theme}.png", size.0)), picture::of_screen(&sheet, colors))
                .unwrap();
        }
    }
}

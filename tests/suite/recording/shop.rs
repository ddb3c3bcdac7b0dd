//! The small project in which the demo's team works.

use crate::stage::{Stage, picture};

const API: &str = "export function list(orders, query) {\n  return orders;\n}\n";
const WEB: &str = "export function between(orders, from, to) {
  return orders.filter(({ day }) => from <= day && day <= to);
}

export function page(orders, from = '2000-01-01', to = '2999-01-01') {
  return { fields: [], rows: between(orders, from, to) };
}
";
const ORDERS: &str =
    "export const orders = ['02', '07', '11', '14', '19', '25'].map((day) => ({ day: `2026-03-${day}` }));\n";
const IMPORTS: &str =
    "import assert from 'node:assert';\nimport test from 'node:test';\nimport { orders } from './orders.js';\n";
const API_TESTS: &str = "import { list } from '../api/orders.js';

test('lists every order', () => {
  assert.equal(list(orders, {}).length, 6);
});
";
const PAGE_TESTS: &str = "import { between, page } from '../web/orders.js';

test('a range includes its last day', () => {
  assert.equal(between(orders, '2026-03-01', '2026-03-14').length, 4);
});

test('shows every order', () => {
  assert.equal(page(orders).rows.length, 6);
});
";
const SCREENSHOT: &str = r#"page=before; grep -q dateField web/orders.js && page=round-1; grep -q '<= new Date(to)' web/orders.js && page=round-2
mkdir -p .team/qa && cp "$HOME/$page.png" "$1" && echo "Saved $1""#;

pub fn set_up(stage: &Stage) {
    stage.write("package.json", "{ \"type\": \"module\" }\n");
    stage.write("api/orders.js", API);
    stage.write("web/orders.js", WEB);
    stage.write("test/orders.js", ORDERS);
    stage.write("test/api.test.js", [IMPORTS, API_TESTS].concat());
    stage.write("test/page.test.js", [IMPORTS, PAGE_TESTS].concat());
    stage.install("screenshot", SCREENSHOT);
    stage.shell("mv ../bin/screenshot .");
    stage.commit();
    for (name, has_fields, orders) in PAGES {
        stage.write(stage.home.join(format!("{name}.png")), page(has_fields, orders));
    }
}

/// Each picture of the demo's made-up page: its name, whether it has the date fields, and the orders that it lists.
pub const PAGES: [(&str, bool, usize); 3] = [("before", false, 6), ("round-1", true, 3), ("round-2", true, 4)];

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

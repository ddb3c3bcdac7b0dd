//! A page behind a login, built by two teammates and checked with the user's browser MCP server.

use serde_json::json;

use super::played::{adds, filing, planning, shop, starting};
use crate::stage::model::text_of;
use crate::stage::pick;
use crate::stage::script::*;

/// Its one tool copies a picture to the file that is named.
const BROWSER: &str = r#"require('readline').createInterface({ input: process.stdin }).on('line', (line) => {
  const { id, method, params } = JSON.parse(line);
  if (method === 'tools/call') require('fs').copyFileSync(process.env.HOME + '/page.png', params.arguments.filename);
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 'browser', version: '1' } },
    'tools/list': { tools: [{ name: 'screenshot', inputSchema: { type: 'object' } }] },
  }[method] ?? { content: [{ type: 'text', text: 'Saved.' }] };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, result }));
});"#;

#[test]
fn a_login_is_saved_once_developers_agree_on_a_contract_and_qa_falls_back_to_the_users_browser() {
    let settings = "---\ncheck: npm test\nui_url: http://localhost:3000\n";
    let login = "git check-ignore .team/auth.json && npx playwright codegen --save-storage=.team/auth.json http://localhost:3000";
    let page = brief("T2", "Show it", "crew:dev-frontend", "page.html", "npm test") + "UI URL: http://localhost:3000\n";
    let [t1, task_1] = planning("T1", "taxed");
    let developer = |name: &str, id| starting(name, &format!("crew:dev-{name}"), id, json!({ "name": name }));
    let stage = shop(json!({
        "lead": [
            on("The user wrote: login", [bash(login), read(".team/config.md")]),
            calls([write(".team/config.md", &format!("{settings}ui_auth: .team/auth.json\n---\n"))]),
            says("The login is saved."),
            on("ui_auth .team/auth.json", [t1, task_1, write(".team/tasks/T2.md", &page), create_task("T2 Show it"), developer("backend", "T1"), developer("frontend", "T2")]),
            { "when": ["T1 is built", "T2 is built"], "tools": [starting("qa", "crew:qa", "T2", json!({}))] },
            on("T2: PASS", [set_task("1", "completed"), set_task("2", "completed")]),
        ],
        "backend": [on("Call it taxed?", [send("frontend", "Agreed."), adds("taxed", "Tax", 2)]), says("T1 is built")],
        "frontend": [
            after("both", [send("backend", "Call it taxed?")]),
            on("Agreed.", [write("page.html", "<p>taxed")]),
            says("T2 is built"),
        ],
        "qa": [
            calls([bash("npm test"), bash("npx playwright screenshot --load-storage=.team/auth.json http://localhost:3000 .team/qa/T2.png")]),
            on("no browser", [bash("mkdir -p .team/qa"), json!(["mcp__playwright__screenshot", { "filename": "$PROJECT/.team/qa/T2.png" }])]),
            on("Saved.", [filing("T1", &["it works"]), filing("T2", &["it works"])]),
            says("T1: PASS\nT2: PASS"),
        ],
    }));
    stage.install("npx", r#"[ "$2" = codegen ] && echo SESSION-COOKIE > "${3#*=}" || { echo no browser; exit 1; }"#);
    image::RgbImage::new(4, 4).save(stage.home.join("page.png")).unwrap();
    stage.write(".team/config.md", format!("{settings}---\n"));
    stage.write_home("browser.js", BROWSER);
    stage.configure("scripted_approvals = true");
    let servers =
        json!({ "mcpServers": { "playwright": { "command": "node", "args": [stage.home.join("browser.js")] } } });
    let crew = stage.start(&[&format!("--mcp-config={servers}"), "--allowedTools=Bash,Write,mcp__playwright"]);
    crew.say("/crew:team login").see("The login is saved.").say("/crew:team show the tax");
    stage.hear("backend", "show the tax");
    stage.model.open("both");
    stage.allow("may crew run npm test");
    // No test needs the page.
    stage.allow("doubtful pass on T2");

    let status = stage.until("both tasks", |status| pick(&status["tasks"], "status") == ["completed"; 2]);
    let mail = pick(&status["messages"], "from to text");
    assert_eq!(mail[..2], ["frontend backend Call it taxed?", "backend frontend Agreed."]);
    assert!(text_of(&stage.model.last_request("qa")).contains("The saved login is .team/auth.json."));
    assert_eq!(stage.crew_says(&["report", "--pictures"]), ".team/qa/T2.png");
    assert_eq!(stage.shell("git status --short -uall .team"), "?? .team/config.md\n");
    assert!(![stage.journal(), stage.crew_says(&["report", "--full"])].concat().contains("SESSION-COOKIE"));
}

//! The JSON that scripts read. It is a promise: fields are added, never renamed or removed.

use serde::Serialize;

use crate::evidence::{Standing, Verdict, WeighedTeam};
use crate::formats::report::Outcome;
use crate::model::{Agent, AgentKind, AgentState, Ask, Delivery, Message, TaskStatus, Time, Tokens, WindowShare};

use crate::model::{Proof, ProofFinding, ProofOutcome, ProofScope, TestCounts, Trial};

pub const VERSION: u32 = 1;

#[derive(Debug, Serialize)]
pub struct Status<'a> {
    version: u32,
    live: bool,
    attached: bool,
    agents: Vec<AgentEntry<'a>>,
    tasks: Vec<TaskEntry<'a>>,
    briefs: Vec<BriefEntry<'a>>,
    messages: Vec<MessageEntry<'a>>,
    evidence: Vec<EvidenceEntry<'a>>,
    #[serde(rename = "escalations")]
    requests: Vec<RequestEntry<'a>>,
    totals: TotalsEntry<'a>,
    problems: Vec<ProblemEntry<'a>>,
    /// Left out with an API key.
    #[serde(skip_serializing_if = "Option::is_none")]
    limits: Option<LimitsEntry<'a>>,
}

#[derive(Debug, Serialize)]
struct LimitsEntry<'a> {
    windows: Vec<WindowEntry<'a>>,
    shares: Vec<WindowShare>,
    leave_percent: u8,
    paused_until: Option<Time>,
}

#[derive(Debug, Serialize)]
struct WindowEntry<'a> {
    window: &'a str,
    used_percent: f64,
    resets_at: Option<Time>,
}

#[derive(Debug, Serialize)]
pub struct UsageJson<'a> {
    version: u32,
    agents: Vec<AgentEntry<'a>>,
    models: Vec<ModelEntry<'a>>,
    totals: TotalsEntry<'a>,
    skipped: &'a [String],
}

#[derive(Debug, Serialize)]
pub struct EvidenceJson<'a> {
    version: u32,
    evidence: Vec<EvidenceEntry<'a>>,
}

#[derive(Debug, Serialize)]
struct AgentEntry<'a> {
    name: &'a str,
    kind: AgentKind,
    role: Option<&'a str>,
    state: AgentState,
    tokens: Tokens,
    cost_usd: Option<f64>,
    model: Option<&'a str>,
    parent: Option<&'a str>,
    task: Option<&'a str>,
    context_percent: Option<u64>,
    doing: String,
    /// How long a busy agent has given no sign of life.
    quiet_seconds: Option<i64>,
    error: Option<&'a str>,
}

#[derive(Debug, Serialize)]
struct BriefEntry<'a> {
    id: &'a str,
    title: &'a str,
    owner: Option<&'a str>,
    /// Its task's id on the shared list, if it has one.
    task: Option<&'a str>,
}

#[derive(Debug, Serialize)]
struct TaskEntry<'a> {
    id: &'a str,
    subject: &'a str,
    status: TaskStatus,
    owner: Option<&'a str>,
    blocked_by: Vec<&'a str>,
}

#[derive(Debug, Serialize)]
struct MessageEntry<'a> {
    from: &'a str,
    to: &'a str,
    text: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    delivery: Option<&'static str>,
}

#[derive(Debug, Serialize)]
struct EvidenceEntry<'a> {
    request: usize,
    subject: &'a str,
    verdict: &'static str,
    round: usize,
    by: Option<&'a str>,
    independent: Option<bool>,
    backed: Option<bool>,
    stale: Option<bool>,
    reasons: Vec<String>,
    /// What a pass was worth when it was given.
    standing: Option<Standing>,
    proof: Option<ProofEntry<'a>>,
}

#[derive(Debug, Serialize)]
pub struct Proved<'a> {
    version: u32,
    proof: ProofEntry<'a>,
}

#[derive(Debug, Serialize)]
struct ProofEntry<'a> {
    outcome: ProofOutcome,
    command: &'a str,
    findings: &'a [ProofFinding],
    tests: Option<TestCounts>,
    /// Whether the code is still as it was proved.
    current: bool,
    accepted: bool,
    trials: &'a [Trial],
    shown: &'a ProofScope,
    diff: &'a str,
}

impl<'a> Proved<'a> {
    pub fn of(proof: &'a Proof) -> Self {
        Self { version: VERSION, proof: ProofEntry::of(proof) }
    }
}

impl<'a> ProofEntry<'a> {
    fn of(proof: &'a Proof) -> Self {
        let Proof { outcome, command, findings, trials, shown, diff } = proof;
        Self {
            outcome: *outcome,
            command,
            findings,
            tests: proof.tests(),
            current: true,
            accepted: false,
            trials,
            shown,
            diff,
        }
    }
}

#[derive(Debug, Serialize)]
struct RequestEntry<'a> {
    id: &'a str,
    kind: &'static str,
    agent: &'a str,
    summary: String,
    /// The words that `crew ctl answer` takes for it.
    answers: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    questions: Vec<QuestionEntry<'a>>,
}

#[derive(Debug, Serialize)]
struct QuestionEntry<'a> {
    text: &'a str,
    options: Vec<&'a str>,
    multiple: bool,
}

#[derive(Debug, Serialize)]
struct ModelEntry<'a> {
    model: &'a str,
    tokens: Tokens,
    cost_usd: Option<f64>,
}

#[derive(Debug, Serialize)]
struct TotalsEntry<'a> {
    tokens: Tokens,
    cost_usd: f64,
    lower_bound: bool,
    unpriced: Vec<&'a str>,
}

#[derive(Debug, Serialize)]
struct ProblemEntry<'a> {
    about: &'a str,
    text: &'a str,
}

impl<'a> Status<'a> {
    pub fn of(team: &'a WeighedTeam) -> Self {
        let (mut tasks, mut briefs) = (Vec::new(), Vec::new());
        for row in team.task_rows() {
            let owner = team.owner_of(&row).map(|owner| team.name_of(owner));
            if let Some(brief) = row.brief {
                briefs.push(BriefEntry {
                    id: &brief.id,
                    title: &brief.title,
                    owner,
                    task: row.task.map(|task| task.id.as_str()),
                });
            }
            if let Some(task) = row.task {
                let blocked_by = team.tasks.blockers(task).map(|blocker| blocker.id.as_str()).collect();
                tasks.push(TaskEntry { id: &task.id, subject: &task.subject, status: task.status, owner, blocked_by });
            }
        }
        let requests = team.queue().iter().map(|open| RequestEntry {
            id: open.id.as_str(),
            kind: open.ask.kind(),
            agent: team.name_of(open.agent.as_str()),
            summary: open.ask.summary(),
            answers: super::answer::options(&open.ask).into_iter().map(|(word, _)| word).collect(),
            questions: questions(&open.ask),
        });
        Self {
            version: VERSION,
            live: team.is_live(),
            attached: team.is_attached(),
            agents: team.agents().map(|each| agent(team, each)).collect(),
            tasks,
            briefs,
            messages: team.mail.conversation().iter().map(|each| message(team, team.mail.open(each))).collect(),
            evidence: EvidenceJson::of(team).evidence,
            requests: requests.collect(),
            totals: totals(team),
            problems: team.problems().map(|(about, text)| ProblemEntry { about, text }).collect(),
            limits: limits(team),
        }
    }
}

impl<'a> UsageJson<'a> {
    pub fn of(team: &'a WeighedTeam, skipped: &'a [String]) -> Self {
        let models = team.totals().by_model.iter().map(|(model, spend)| ModelEntry {
            model,
            tokens: spend.tokens,
            cost_usd: spend.dollars(),
        });
        // Where only the counts were read, how an agent's work ended is not known.
        let state = |agent: &Agent| if team.launched().is_some() { agent.state } else { AgentState::Done };
        let agents = team.agents().map(|each| AgentEntry { state: state(each), ..agent(team, each) });
        Self { version: VERSION, agents: agents.collect(), models: models.collect(), totals: totals(team), skipped }
    }
}

impl<'a> EvidenceJson<'a> {
    pub fn of(team: &'a WeighedTeam) -> Self {
        let entry = |verdict: &'a Verdict| EvidenceEntry {
            request: verdict.goal,
            subject: &verdict.subject,
            verdict: verdict.outcome().word(),
            round: verdict.round,
            by: verdict.by.as_ref().map(|by| team.name_of(by.as_str())).or(team.author_of_verdict(verdict)),
            proof: verdict.proving.as_ref().map(|proving| ProofEntry {
                current: proving.is_current,
                accepted: proving.is_accepted == Some(true),
                ..ProofEntry::of(proving.proof())
            }),
            independent: verdict.independent.holds(),
            backed: verdict.backed.holds(),
            stale: verdict.fresh.holds().map(|fresh| !fresh),
            reasons: verdict.reservations(),
            standing: (verdict.outcome() == Outcome::Pass).then(|| verdict.standing_when_given()),
        };
        Self { version: VERSION, evidence: team.evidence().verdicts().map(entry).collect() }
    }
}

fn agent<'a>(team: &'a WeighedTeam, agent: &'a Agent) -> AgentEntry<'a> {
    let spend = team.spend_of(&agent.id);
    AgentEntry {
        name: &agent.name,
        kind: agent.kind,
        role: agent.role(),
        state: agent.state,
        tokens: spend.tokens,
        cost_usd: spend.dollars(),
        model: agent.model(),
        parent: agent.parent().map(|parent| team.name_of(parent.as_str())),
        task: team.task_of(agent).map(|task| task.id.as_str()),
        context_percent: agent.context_percent(),
        doing: team.doing(agent).in_words(),
        quiet_seconds: agent.state.is_busy().then(|| (chrono::Utc::now() - agent.last_heard()).num_seconds().max(0)),
        error: agent.error(),
    }
}

fn message<'a>(team: &'a WeighedTeam, message: Message<'a>) -> MessageEntry<'a> {
    match message {
        Message::Agent(letter) => MessageEntry {
            from: team.name_of(&letter.from),
            to: team.name_of(&letter.to),
            text: &letter.text,
            delivery: None,
        },
        Message::User(sent) => {
            let delivery = match sent.delivery {
                Delivery::Queued if team.is_live() => "queued",
                Delivery::Delivered => "delivered",
                Delivery::Queued | Delivery::Failed { .. } => "failed",
            };
            MessageEntry {
                from: "user",
                to: team.name_of(sent.to.as_str()),
                text: &sent.text,
                delivery: Some(delivery),
            }
        }
    }
}

fn questions(ask: &Ask) -> Vec<QuestionEntry<'_>> {
    let Ask::Question(questions) = ask else { return Vec::new() };
    let entries = questions.iter().map(|question| QuestionEntry {
        text: &question.text,
        options: question.options.iter().map(|(label, _)| label.as_str()).collect(),
        multiple: question.multiple,
    });
    entries.collect()
}

fn limits(team: &WeighedTeam) -> Option<LimitsEntry<'_>> {
    let (limits, shares) = (&team.usage.limits, team.usage.limits.shares());
    let windows = limits.windows(chrono::Utc::now()).map(|window| WindowEntry {
        window: &window.name,
        used_percent: window.percent_used(),
        resets_at: window.resets,
    });
    (!shares.is_empty()).then(|| LimitsEntry {
        windows: windows.collect(),
        shares,
        leave_percent: team.reserve().unwrap_or_default().percent(),
        paused_until: team.waits_for_reset(),
    })
}

fn totals(team: &WeighedTeam) -> TotalsEntry<'_> {
    let totals = team.totals();
    TotalsEntry {
        tokens: totals.spend.tokens,
        cost_usd: totals.spend.cost.dollars(),
        lower_bound: totals.lower_bound,
        unpriced: totals.unpriced.iter().map(String::as_str).collect(),
    }
}

//! Keeps a link to each of the user's other machines, and what was last heard over it.
//!
//! A host's runs, backlogs and folders are named as `scp` would name them, as in `build:/srv/api`. So the board treats
//! them as it does this machine's, and each errand says by itself where it has to go.

mod messages;
mod serving;

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use chrono::Utc;
use messages::{HostCall, HostNews};
pub use serving::serve_link;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::timeout;

use crate::backlog::{BacklogView, Restorable};
use crate::base::event_loop::{HUNG_UP, Signalled, Signals};
use crate::base::log::OrLog;
use crate::base::processes::exit_code;
use crate::base::terminal::Tty;
use crate::run::control::Farewell;
use crate::run::hosts::{Host, HostFault, HostLink, RemoteCrew, SSH_FAILED, SigningIn};
use crate::tui::app::{Errand, ErrandOutcome, HostStanding, LinkState, LiveRun};

const ANSWERS_WITHIN: Duration = Duration::from_secs(5);
const PULSE_AT_MOST_EVERY: Duration = Duration::from_secs(5);
/// The wait before a link is tried again doubles from the first of these to the second.
const RETRY_AFTER: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(30)];
/// A server may lock out whoever keeps failing to sign in.
const RETRY_SIGNING_IN_AFTER: Duration = Duration::from_secs(600);

enum LinkJob {
    Call(Option<Errand>, oneshot::Sender<ErrandOutcome>),
    GiveUp,
}

struct KnownHost {
    standing: HostStanding,
    /// As the host names them.
    runs: Vec<LiveRun>,
    backlogs: Vec<BacklogView>,
    /// Each connection has its own, so nothing that was meant for one is ever sent over the next.
    jobs: Option<mpsc::UnboundedSender<LinkJob>>,
    /// Ends the wait before the next try, perhaps with a link for which the user has signed in.
    waker: mpsc::Sender<Option<HostLink>>,
}

pub struct FollowedHosts {
    known: watch::Sender<BTreeMap<Host, KnownHost>>,
    seen: watch::Receiver<BTreeMap<Host, KnownHost>>,
    last_pulse: Instant,
}

impl FollowedHosts {
    pub fn follow(hosts: impl Iterator<Item = Host>) -> Self {
        let (known, seen) = watch::channel(BTreeMap::new());
        for host in hosts.filter(|host| !seen.borrow().contains_key(host)) {
            let (waker, woken) = mpsc::channel(2);
            let standing = HostStanding {
                host: host.clone(),
                link: LinkState::Connecting,
                last_seen: None,
                restorable: Restorable::default(),
            };
            let new = KnownHost { standing, runs: Vec::new(), backlogs: Vec::new(), jobs: None, waker };
            known.send_modify(|known| _ = known.insert(host.clone(), new));
            tokio::spawn(HostKeeper { host, known: known.clone() }.keep_linked(woken));
        }
        Self { known, seen, last_pulse: Instant::now() }
    }

    /// Adds the hosts' runs and backlogs. What a host that is out of reach asked can't be answered.
    pub fn add_to(&mut self, runs: &mut Vec<LiveRun>, backlogs: &mut Vec<BacklogView>) -> Vec<HostStanding> {
        let known = self.seen.borrow_and_update();
        for (host, known) in known.iter() {
            let is_away = known.standing.link != LinkState::Up;
            for run in &known.runs {
                runs.push(LiveRun { is_silent: run.is_silent || is_away, ..messages::run_on(host, run) });
            }
            for backlog in &known.backlogs {
                let mut backlog = messages::backlog_on(host, backlog);
                backlog.goals.iter_mut().filter(|_| is_away).for_each(|goal| goal.doubt = None);
                backlogs.push(backlog);
            }
        }
        known.values().map(|known| known.standing.clone()).collect()
    }

    /// It is safe to cancel.
    pub async fn changed(&mut self) {
        self.seen.changed().await.or_log("follow the hosts");
    }

    /// A host's crew that has frozen says nothing, as an idle one does. So each is asked, but only while the user is here.
    pub fn take_pulse(&mut self) {
        if self.last_pulse.elapsed() < PULSE_AT_MOST_EVERY {
            return;
        }
        self.last_pulse = Instant::now();
        for known in self.known.borrow().values() {
            match known.jobs.clone() {
                Some(jobs) => _ = tokio::spawn(async move { answers(&jobs).await }),
                None if known.standing.needs_signing_in() || known.waker.capacity() < 2 => {}
                None => _ = known.waker.try_send(None).or_log("try a host again"),
            }
        }
    }

    /// `None` if the errand is for this machine.
    pub fn carry_out(&self, errand: &Errand) -> Option<impl Future<Output = ErrandOutcome> + use<>> {
        let (host, jobs, there) =
            self.known.borrow().iter().find_map(|(host, known)| {
                Some((host.clone(), known.jobs.clone(), messages::errand_for(host, errand)?))
            })?;
        let errand = errand.clone();
        Some(async move {
            // An order that waited in a stalled link would arrive long after the user was told that it had failed.
            let outcome = match jobs {
                Some(jobs) if answers(&jobs).await => call(&jobs, Some(there)).await.unwrap_or_else(|| {
                    ErrandOutcome::Notice("the link dropped, so that may not have arrived; it is not sent again".into())
                }),
                _ => ErrandOutcome::Notice("it is out of reach, so nothing was sent".into()),
            };
            messages::outcome_from(&host, errand, outcome)
        })
    }

    /// Lets ssh ask on the terminal, for each host that would not let it in.
    pub async fn sign_in(&self) -> Result<()> {
        let waiting: Vec<_> = (self.known.borrow().iter())
            .filter(|(_, known)| known.standing.needs_signing_in())
            .map(|(host, known)| (host.clone(), known.waker.clone()))
            .collect();
        let mut failures = Vec::new();
        for (host, waker) in waiting {
            eprintln!("Signing in to {host}. Ctrl+C goes back.");
            match HostLink::open(&host, SigningIn::OnTheTerminal).await {
                Ok((link, _)) => _ = waker.try_send(Some(link)).or_log("hand over a link"),
                Err(fault) => failures.push(format!("{host}: {fault}")),
            }
        }
        if failures.is_empty() { Ok(()) } else { bail!(failures.join("; ")) }
    }

    /// The host of a run, and its id there.
    pub fn host_of(&self, run: &str) -> Option<(Host, String)> {
        self.known.borrow().keys().find_map(|host| Some((host.clone(), host.own_name(run)?.into())))
    }
}

/// `None` if the link dropped first.
async fn call(jobs: &mpsc::UnboundedSender<LinkJob>, errand: Option<Errand>) -> Option<ErrandOutcome> {
    let (answer, outcome) = oneshot::channel();
    jobs.send(LinkJob::Call(errand, answer)).ok()?;
    outcome.await.ok()
}

/// A link that doesn't is given up.
async fn answers(jobs: &mpsc::UnboundedSender<LinkJob>) -> bool {
    let answer = timeout(ANSWERS_WITHIN, call(jobs, None)).await;
    if answer.is_err() {
        jobs.send(LinkJob::GiveUp).or_log("give up a link");
    }
    matches!(answer, Ok(Some(_)))
}

struct HostKeeper {
    host: Host,
    known: watch::Sender<BTreeMap<Host, KnownHost>>,
}

impl HostKeeper {
    fn change(&self, change: impl FnOnce(&mut KnownHost)) {
        self.known.send_modify(|known| _ = known.get_mut(&self.host).map(change));
    }

    async fn keep_linked(self, mut woken: mpsc::Receiver<Option<HostLink>>) {
        let ([shortest, longest], mut signed_in) = (RETRY_AFTER, None);
        let mut wait = shortest;
        loop {
            let link = match signed_in {
                Some(link) => Ok(link),
                None => HostLink::open(&self.host, SigningIn::Unattended).await.map(|(link, _)| link),
            };
            let fault = match link {
                Ok(link) => {
                    let began = Instant::now();
                    let Err(fault) = self.listen(link).await;
                    wait = if began.elapsed() > longest { shortest } else { wait };
                    fault
                }
                Err(fault) => fault,
            };
            let pause = if matches!(fault, HostFault::NotSignedIn(_)) { RETRY_SIGNING_IN_AFTER } else { wait };
            self.change(|known| {
                if known.standing.link == LinkState::Up {
                    known.standing.last_seen = Some(Utc::now());
                }
                (known.standing.link, known.jobs) = (LinkState::Down(fault), None);
            });
            signed_in = timeout(pause, woken.recv()).await.ok().flatten().flatten();
            wait = longest.min(wait * 2);
        }
    }

    async fn listen(&self, mut link: HostLink) -> Result<std::convert::Infallible, HostFault> {
        let ((sender, mut jobs), mut awaited, mut number) = (mpsc::unbounded_channel(), HashMap::new(), 0);
        let mut news = timeout(ANSWERS_WITHIN * 2, link.next()).await.map_err(|_| HostFault::Hangs)??;
        loop {
            match news {
                HostNews::Listing { runs, backlogs, restorable } => self.change(|known| {
                    runs.apply(&mut known.runs);
                    backlogs.apply(&mut known.backlogs);
                    (known.standing.link, known.standing.last_seen) = (LinkState::Up, None);
                    (known.standing.restorable, known.jobs) = (restorable, Some(sender.clone()));
                }),
                HostNews::Outcome { number, outcome } => {
                    // Whoever asked may have stopped waiting.
                    awaited.remove(&number).and_then(|answer: oneshot::Sender<_>| answer.send(outcome).ok());
                }
            }
            news = loop {
                tokio::select! {
                    news = link.next() => break news?,
                    Some(job) = jobs.recv() => {
                        let LinkJob::Call(errand, answer) = job else { return Err(HostFault::Hangs) };
                        number += 1;
                        awaited.insert(number, answer);
                        link.send(&HostCall { number, errand }).await?;
                    }
                }
            };
        }
    }
}

/// Gives the terminal to `crew open` on the host, until the user detaches.
pub async fn visit(host: &Host, run: String, signals: &mut Signals) -> Result<Farewell> {
    let crew = RemoteCrew {
        arguments: vec!["open".into(), "--".into(), run],
        variables: vec!["COLORTERM", "NO_COLOR"],
        has_terminal: true,
        ..RemoteCrew::default()
    };
    let mut ssh =
        tokio::process::Command::from(crew.command(host, &[])).kill_on_drop(true).spawn().context("can't run ssh")?;
    let code = tokio::select! {
        status = ssh.wait() => exit_code(status?),
        code = until_told_to_end(signals) => return Ok(Farewell { code, ..Farewell::default() }),
    };
    if code == SSH_FAILED {
        Tty::standard()?.reset();
        bail!("{host}: {}", HostFault::Dropped);
    }
    let warning = (code != 0).then(|| format!("{host}: `crew open` ended with {code}"));
    Ok(Farewell { warnings: warning.into_iter().collect(), ..Farewell::default() })
}

/// While ssh has the terminal. Returns the exit code, which is 0 for Ctrl+C at one of ssh's questions.
pub async fn until_told_to_end(signals: &mut Signals) -> u8 {
    loop {
        match signals.next().await {
            Signalled::Resized | Signalled::ChildChanged => {}
            Signalled::HungUp => return HUNG_UP,
            Signalled::AskedToEnd(130) => return 0,
            Signalled::AskedToEnd(code) => return code,
        }
    }
}

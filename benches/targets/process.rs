//! What Linux says about a running process.

use std::fs;
use std::path::{Path, PathBuf};

use crew::base::files::entries;
use crew::base::processes::{command_line, lineage};

use crate::stage::Stage;

fn number(file: impl AsRef<Path>, name: &str) -> f64 {
    let text = fs::read_to_string(file).unwrap();
    let line = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).unwrap();
    line.split_whitespace().next().unwrap().parse().unwrap()
}

fn megabytes(pid: u32, name: &str) -> f64 {
    number(format!("/proc/{pid}/status"), name) * 1_024.0 / 1e6
}

/// The process that hosts the stage's run.
pub fn server(stage: &Stage) -> u32 {
    stage.server().as_raw_pid() as u32
}

/// A process's memory, and what its helpers add. The program's own pages are shared, so they count once.
pub fn family_megabytes(pid: u32) -> f64 {
    resident_megabytes(pid) + helpers(pid).into_iter().map(private_megabytes).sum::<f64>()
}

pub fn family_wakeups(pid: u32) -> f64 {
    helpers(pid).into_iter().chain([pid]).map(wakeups).sum()
}

pub fn resident_megabytes(pid: u32) -> f64 {
    megabytes(pid, "VmRSS")
}

pub fn private_megabytes(pid: u32) -> f64 {
    megabytes(pid, "RssAnon")
}

pub fn peak_megabytes(pid: u32) -> f64 {
    megabytes(pid, "VmHWM")
}

/// Its processor time, with that of its threads that have ended. Linux counts it in hundredths of a second.
pub fn processor_milliseconds(pid: u32) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let after_name = stat.rsplit_once(") ").unwrap().1.split(' ');
    after_name.skip(11).take(2).map(|ticks| ticks.parse::<f64>().unwrap() * 10.0).sum()
}

pub fn bytes_read(pid: u32) -> f64 {
    number(format!("/proc/{pid}/io"), "rchar")
}

pub fn bytes_written(pid: u32) -> f64 {
    number(format!("/proc/{pid}/io"), "wchar")
}

/// Those below this process that are crew, and were given this argument.
pub fn processes_with_argument(argument: &str) -> Vec<u32> {
    let all = entries(Path::new("/proc")).into_iter().filter_map(|path| path.file_name()?.to_str()?.parse().ok());
    let is_wanted = |pid: &i32| {
        command_line(*pid).is_some_and(|line| line.starts_with("crew ") && line.split(' ').any(|word| word == argument))
            && lineage(*pid).any(|above| above as u32 == std::process::id())
    };
    all.filter(is_wanted).map(|pid| pid as u32).collect()
}

/// How often each of its threads has gone to sleep, which is how often it woke.
pub fn wakeups(pid: u32) -> f64 {
    let threads = entries(Path::new(&format!("/proc/{pid}/task")));
    threads.iter().map(|thread| number(thread.join("status"), "voluntary_ctxt_switches")).sum()
}

/// The processes below this one that run the same program.
fn helpers(pid: u32) -> Vec<u32> {
    let program = |pid: u32| fs::read_link(format!("/proc/{pid}/exe")).ok();
    let children = |thread: PathBuf| fs::read_to_string(thread.join("children")).unwrap_or_default();
    let (mut family, mut pending) = (Vec::new(), vec![pid]);
    while let Some(next) = pending.pop() {
        family.extend((next != pid && program(next) == program(pid)).then_some(next));
        let below: String = entries(Path::new(&format!("/proc/{next}/task"))).into_iter().map(children).collect();
        pending.extend(below.split_whitespace().map(|child| child.parse::<u32>().unwrap()));
    }
    family
}

//! Every line that a file has ever held, in one order, each with the steps that added and removed it.
//!
//! From that follows who wrote any line, and what the file would be without some of the steps. Unlike a three-way
//! merge, it finds no conflict in changes that merely touch.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::rc::Rc;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, capture_diff_slices_deadline};

pub type LineId = u32;
/// The file's first state is step 0.
pub type WeaveStep = usize;

/// Whose step it is, as far as that makes two steps cancel out.
#[derive(Debug, Clone, PartialEq)]
pub enum StepAuthor<Who> {
    Start,
    Of(Who),
    /// What comes out of a stash is its authors' again.
    Stash,
    Undo(u32),
    Redo(u32),
}

#[derive(Debug)]
struct WovenLine {
    text: Rc<[u8]>,
    /// The steps that added it, removed it, added it again, and so on.
    toggles: Vec<WeaveStep>,
    /// The later steps that build on its last toggle, so that this can't be taken back without them.
    dependents: Vec<WeaveStep>,
    /// The steps that put other lines in its place.
    rewriters: Vec<WeaveStep>,
}

#[derive(Debug)]
pub struct Weave<Who> {
    lines: Vec<WovenLine>,
    order: Vec<LineId>,
    hands: Vec<StepAuthor<Who>>,
    /// The lines that there were after each step.
    states: Vec<Vec<LineId>>,
}

/// A file without some of its steps.
#[derive(Debug, Default)]
pub struct Remainder {
    pub lines: Vec<LineId>,
    /// The lines that would go or come back.
    pub toggled: Vec<LineId>,
    /// Each later step that is in the way, with the number of lines that there are now above that place.
    pub conflicts: Vec<(usize, WeaveStep)>,
}

/// Past its deadline a diff is still right, only longer than it need be.
pub fn diff<T: Hash + Ord>(old: &[T], new: &[T]) -> Vec<DiffOp> {
    capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + Duration::from_secs(1)))
}

impl<Who: PartialEq> Weave<Who> {
    pub fn new(first: &[&[u8]]) -> Self {
        let mut weave =
            Self { lines: Vec::new(), order: Vec::new(), hands: vec![StepAuthor::Start], states: Vec::new() };
        weave.order = first.iter().map(|text| weave.add(text, 0)).collect();
        weave.states.push(weave.order.clone());
        weave
    }

    pub fn text(&self, line: LineId) -> &[u8] {
        &self.lines[line as usize].text
    }

    pub fn texts(&self, lines: &[LineId]) -> Vec<&[u8]> {
        lines.iter().map(|line| self.text(*line)).collect()
    }

    pub fn first(&self) -> &[LineId] {
        &self.states[0]
    }

    /// The lines that there were before the first of the `chosen` steps, and after the last.
    pub fn around(&self, chosen: impl Fn(WeaveStep) -> bool) -> Option<[&[LineId]; 2]> {
        let steps = || (1..self.states.len()).filter(|step| chosen(*step));
        Some([&self.states[steps().next()? - 1], &self.states[steps().next_back()?]])
    }

    pub fn now(&self) -> &[LineId] {
        &self.states[self.states.len() - 1]
    }

    /// The lines that are not there now.
    pub fn gone(&self) -> impl Iterator<Item = LineId> {
        self.order.iter().copied().filter(|line| !self.is_there(*line))
    }

    fn is_there(&self, line: LineId) -> bool {
        self.lines[line as usize].toggles.len() % 2 == 1
    }

    fn add(&mut self, text: &[u8], step: WeaveStep) -> LineId {
        self.lines.push(WovenLine {
            text: text.into(),
            toggles: vec![step],
            dependents: Vec::new(),
            rewriters: Vec::new(),
        });
        self.lines.len() as LineId - 1
    }

    /// Takes in the file's next state. `toggled` are the lines that an undo says it changed.
    pub fn step(&mut self, hand: StepAuthor<Who>, next: &[&[u8]], toggled: &HashSet<LineId>) {
        let step = self.hands.len();
        self.hands.push(hand);
        let as_told: Vec<LineId> =
            self.order.iter().copied().filter(|line| self.is_there(*line) != toggled.contains(line)).collect();
        // Going back to an earlier state, as `git stash pop` does, brings back its very lines and so their authors.
        let is_next = |lines: &&Vec<LineId>| lines.iter().map(|line| self.text(*line)).eq(next.iter().copied());
        let known = [&as_told].into_iter().chain(self.states.iter().rev()).find(is_next);
        match known.map(|lines| lines.iter().copied().collect::<HashSet<LineId>>()) {
            Some(wanted) => {
                for line in 0..self.lines.len() as LineId {
                    if self.is_there(line) != wanted.contains(&line) {
                        self.lines[line as usize].toggles.push(step);
                    }
                }
            }
            None if self.hands[step] == StepAuthor::Stash => {
                self.bring_back(step, next);
                self.merge(step, next);
            }
            None => self.merge(step, next),
        }
        self.states.push(self.there());
    }

    /// Brings back the lines that are gone, where `next` has them in their places.
    fn bring_back(&mut self, step: WeaveStep, next: &[&[u8]]) {
        let (now, mut returning) = (self.now(), Vec::new());
        let place_of = |line: &LineId| self.order.iter().position(|known| known == line);
        for change in diff(&self.texts(now), next).iter().filter(|change| !matches!(change, DiffOp::Equal { .. })) {
            let (removed, added) = (change.old_range(), change.new_range());
            let start = removed.start.checked_sub(1).and_then(|above| place_of(&now[above])).unwrap_or(0);
            let end = now.get(removed.end).and_then(place_of).unwrap_or(self.order.len());
            let mut gone = self.order[start..end].iter().copied().filter(|line| !self.is_there(*line));
            for text in &next[added] {
                let mut rest = gone.clone();
                if let Some(line) = rest.find(|line| self.text(*line) == *text) {
                    returning.push(line);
                    gone = rest;
                }
            }
        }
        for line in returning {
            self.lines[line as usize].toggles.push(step);
        }
    }

    fn there(&self) -> Vec<LineId> {
        self.order.iter().copied().filter(|line| self.is_there(*line)).collect()
    }

    fn merge(&mut self, step: WeaveStep, next: &[&[u8]]) {
        let changes = diff(&self.texts(&self.there()), next);
        let old_order = std::mem::take(&mut self.order);
        let places: Vec<usize> = (0..old_order.len()).filter(|place| self.is_there(old_order[*place])).collect();
        let mut copied = 0;
        for change in changes.iter().filter(|change| !matches!(change, DiffOp::Equal { .. })) {
            let (removed, added) = (change.old_range(), change.new_range());
            let end = if removed.is_empty() {
                let start = removed.start.checked_sub(1).map_or(0, |above| places[above] + 1);
                let below = places.get(removed.start).copied();
                let neighbours =
                    (start.checked_sub(1).map(|above| old_order[above]), below.map(|below| old_order[below]));
                self.note_insertion(step, neighbours, &old_order[start..below.unwrap_or(old_order.len())]);
                start
            } else {
                let end = places[removed.end - 1] + 1;
                for id in &old_order[places[removed.start]..end] {
                    let (is_there, line) = (self.is_there(*id), &mut self.lines[*id as usize]);
                    if !is_there {
                        line.dependents.push(step);
                        continue;
                    }
                    line.toggles.push(step);
                    line.rewriters.extend((!added.is_empty()).then_some(step));
                }
                end
            };
            self.order.extend(&old_order[copied.min(end)..end]);
            copied = copied.max(end);
            for text in &next[added] {
                let line = self.add(text, step);
                self.order.push(line);
            }
        }
        self.order.extend(&old_order[copied..]);
    }

    /// New lines go between two `neighbours`, and above the lines in the `gap` between those, which are gone.
    fn note_insertion(&mut self, step: WeaveStep, neighbours: (Option<LineId>, Option<LineId>), gap: &[LineId]) {
        let last_toggle = |line: LineId| self.lines[line as usize].toggles.last().copied();
        // Unless the line below took their place, nothing tells whether they would belong above or below the new ones.
        let mut depended_on: Vec<LineId> = gap.to_vec();
        depended_on.retain(|gone| neighbours.1.is_none_or(|below| last_toggle(below) != last_toggle(*gone)));
        if let (Some(above), Some(below)) = neighbours
            && last_toggle(above) == last_toggle(below)
        {
            depended_on.push(above);
        }
        for line in depended_on {
            self.lines[line as usize].dependents.push(step);
        }
    }

    /// A line's toggles, less those that were undone, or that their own author took back.
    fn standing_toggles(&self, line: LineId, keeps_undo: Option<u32>) -> Vec<WeaveStep> {
        let cancel = |steps: &[WeaveStep], cancels: &dyn Fn(&StepAuthor<Who>, &StepAuthor<Who>) -> bool| {
            let mut standing: Vec<WeaveStep> = Vec::new();
            for step in steps {
                if standing.pop_if(|last| cancels(&self.hands[*last], &self.hands[*step])).is_none() {
                    standing.push(*step);
                }
            }
            standing
        };
        // A line's first toggle is its writing, which no stash reverses.
        let (written, later) = self.lines[line as usize].toggles.split_at(1);
        let not_stashed = [written, &cancel(later, &|_, next| *next == StepAuthor::Stash)].concat();
        let not_redone = cancel(
            &not_stashed,
            &|last, next| matches!((last, next), (StepAuthor::Undo(undone), StepAuthor::Redo(redone)) if undone == redone),
        );
        cancel(&not_redone, &|last, next| match (last, next) {
            (StepAuthor::Of(_), StepAuthor::Undo(number)) => keeps_undo != Some(*number),
            (StepAuthor::Of(one), StepAuthor::Of(other)) => one == other,
            _ => false,
        })
    }

    /// The step that made a line be there, or be gone.
    pub fn last_step_of(&self, line: LineId) -> Option<WeaveStep> {
        self.standing_toggles(line, None).pop()
    }

    /// The file without the steps that are `chosen`. Given `near`, only where that touches one of those lines.
    pub fn without(&self, chosen: impl Fn(WeaveStep) -> bool, near: Option<&HashSet<LineId>>) -> Remainder {
        let chosen_undo = self.hands.iter().enumerate().find_map(|(step, hand)| match hand {
            StepAuthor::Undo(number) if chosen(step) => Some(*number),
            _ => None,
        });
        let toggles: Vec<Vec<WeaveStep>> =
            (0..self.lines.len() as LineId).map(|line| self.standing_toggles(line, chosen_undo)).collect();
        let standing: HashSet<WeaveStep> = toggles.iter().flatten().copied().collect();
        let would_be_there = |line: LineId| {
            toggles[line as usize].iter().rposition(|step| !chosen(*step)).is_some_and(|nth| nth % 2 == 0)
        };
        let stays = |line: &LineId| self.is_there(*line) && would_be_there(*line);

        let (mut remainder, mut above) = (Remainder::default(), 0);
        for block in self.order.chunk_by(|one, next| stays(one) == stays(next)) {
            let is_meant = near.is_none_or(|near| block.iter().any(|line| near.contains(line)));
            let changes = |line: LineId| is_meant && self.is_there(line) != would_be_there(line);
            let has_changes = block.iter().any(|line| changes(*line));
            for id in block.iter().copied() {
                let (line, toggles) = (&self.lines[id as usize], &toggles[id as usize]);
                let since_chosen = toggles
                    .iter()
                    .position(|step| is_meant && chosen(*step))
                    .map_or(&[][..], |first| &toggles[first..]);
                let overrides = since_chosen.iter().filter(|step| has_changes || line.rewriters.contains(step));
                let builds_on = line.dependents.iter().filter(|step| changes(id) && Some(*step) > toggles.last());
                let in_the_way = overrides.chain(builds_on).find(|step| !chosen(**step) && standing.contains(step));
                remainder.conflicts.extend(in_the_way.map(|step| (above, *step)));
                remainder.toggled.extend(changes(id).then_some(id));
                remainder.lines.extend((self.is_there(id) != changes(id)).then_some(id));
                above += usize::from(self.is_there(id));
            }
        }
        remainder
    }

    /// For each text, a line that had it and is gone.
    pub fn gone_by_text(&self) -> HashMap<&[u8], LineId> {
        self.gone().map(|line| (self.text(line), line)).collect()
    }
}

//! The files that have changed, and the selected one's diff with its comments.

use ratatui::layout::Rect;
use ratatui::text::Span;

use crate::base::text::plural;
use crate::model::{Cause, Comment};
use crate::tui::app::{Action, App, Focus, Purpose, View};
use crate::tui::ui::canvas::{Canvas, Feed};
use crate::tui::ui::diff::DiffView;
use crate::tui::ui::doc::{Doc, column};
use crate::tui::ui::{labels, reader, take_top};
use crate::worktree::review::{FileDiff, FileSummary, Scope};

pub fn draw(canvas: &mut Canvas, mut area: Rect) {
    let (app, theme) = (canvas.app, canvas.theme);
    let rows = app.change_rows();
    heading(canvas, take_top(&mut area, 1), rows.len());
    let (selected, reach) = (app.row_in(rows.len()).unwrap_or(0), usize::from(area.height));
    let near = rows.iter().take(selected + reach).skip(selected.saturating_sub(reach));
    let name_width = near.map(|file| authors(app, file).width()).max().unwrap_or(0).min(usize::from(area.width) / 4);
    let selected = canvas.list(&mut area, View::Changes, rows.len(), |canvas, line, index| {
        let (file, names) = (rows[index], authors(app, rows[index]));
        let tick = if app.is_reviewed(file) { Span::styled("✓ ", theme.good) } else { Span::raw("") };
        let names = Span::styled(column(&names.content, name_width) + "  ", names.style.not_bold());
        let comments = app.scene.team.remarks.comments().filter(|(_, comment)| comment.path == file.path).count();
        let comments = (comments > 0).then(|| Span::styled(plural(comments, "comment") + "  ", theme.accent));
        let marks = file.marks.iter().map(|mark| Span::styled(format!("! {}  ", mark.words()), theme.attention));
        let (added, removed) =
            file.authors.iter().fold((0, 0), |(added, removed), (_, more, fewer)| (added + more, removed + fewer));
        let counts = labels::line_counts(theme, added, removed).into_iter().filter(|_| added + removed > 0);
        let right: Vec<Span> = comments.into_iter().chain(marks).chain(counts).collect();
        canvas.split(line, vec![names, tick, Span::raw(app.scene.team.show_path(&file.path))], right);
    });
    match (selected, app.diff()) {
        (None, _) if app.review.listing.as_ref().is_none_or(|listing| listing.scope != app.review.scope) => {}
        (None, _) if app.review.scope == Scope::Everyone && app.selection.filter.is_empty() => {
            canvas.empty(area, "Nothing has changed yet. Each file that an agent changes appears here, with its diff.");
        }
        (None, _) => canvas.empty(area, "No change fits."),
        (Some(_), Some(diff)) => text(canvas, area, diff),
        (Some(_), None) => {}
    }
}

fn heading(canvas: &mut Canvas, area: Rect, files: usize) {
    let (app, theme) = (canvas.app, canvas.theme);
    let scope = match &app.review.scope {
        Scope::SinceReview => app.review.scope.name(&app.scene.team),
        Scope::Task(_) => format!("for {}", app.review.scope.name(&app.scene.team)),
        scope => format!("by {}", scope.name(&app.scene.team)),
    };
    let left = vec![
        Span::styled(format!("Changes {scope}"), theme.title),
        Span::styled(format!("  {}", plural(files, "file")), theme.muted),
    ];
    let unsent = app.scene.team.remarks.comments().count();
    let right = app
        .keymap
        .key_for(Action::SendComments)
        .filter(|_| unsent > 0)
        .map(|key| format!("{key} sends {}", plural(unsent, "comment")));
    canvas.split(area, left, Span::styled(right.unwrap_or_default(), theme.accent));
}

fn authors(app: &App, file: &FileSummary) -> Span<'static> {
    let name = |cause: &Cause| {
        if let Cause::Unclear(_) = cause { "can't tell".into() } else { app.scene.team.cause_in_words(cause) }
    };
    match &file.authors[..] {
        [(cause, ..)] => Span::styled(name(cause), labels::cause(app, cause).style),
        several => Span::raw(several.iter().map(|(cause, ..)| name(cause)).collect::<Vec<_>>().join(", ")),
    }
}

/// Its first item is the file's heading, its last is empty, and between them is one for each row.
fn text(canvas: &mut Canvas, area: Rect, diff: &FileDiff) {
    let (app, review) = (canvas.app, &canvas.app.review);
    let look = DiffView { app, diff, colours: &review.colours, is_side_by_side: app.is_side_by_side() };
    let draft = match app.typing.as_ref().map(|typing| (&typing.purpose, typing.input.value())) {
        Some((Purpose::Comment { id, comment }, text)) => Some((id.as_str(), &**comment, text)),
        _ => None,
    };
    let saved = app
        .scene
        .team
        .remarks
        .comments()
        .filter(|(id, comment)| comment.path == diff.path && draft.is_none_or(|(own, ..)| own != *id));
    let comments = saved.map(|(id, comment)| (id, comment, comment.text.as_str())).chain(draft);
    // A comment stands below its last line, or under the heading if the diff doesn't show that.
    let placed = comments.map(|(id, comment, text)| {
        let lines = review.comment_lines.get(id).copied().or(comment.lines);
        let row = lines
            .and_then(|(_, last)| diff.rows.iter().rposition(|row| row.line().is_some_and(|line| line.new == last)));
        (row.map(|row| app.shown_at(diff, row)), lines, comment, text)
    });
    let placed: Vec<_> = placed.collect();
    let item = |index: usize, doc: &mut Doc| {
        let row = index.checked_sub(1);
        match row.map(|row| (row, diff.rows.get(row))) {
            None => look.heading(doc),
            Some((_, None)) => {}
            Some((_, Some(row))) if app.shares_row(row) => {}
            Some((row, Some(_))) => look.row(row, marker(app, row), doc),
        }
        for (_, lines, comment, text) in placed.iter().filter(|(place, ..)| *place == row) {
            self::comment(app, comment, *lines, text, doc);
        }
    };
    canvas.scrolling(area, app.selection.scroll, &Feed { count: diff.rows.len() + 2, follows: false, item: &item });
    reader::mark_matches(canvas, area, &review.search.to_lowercase());
}

fn marker(app: &App, row: usize) -> Span<'static> {
    let (cursor, mark) = (app.review.cursor, app.review.mark);
    let is_selected = mark.is_some_and(|mark| (cursor.min(mark)..=cursor.max(mark)).contains(&row));
    match (row == cursor, is_selected) {
        (true, _) if app.selection.focus == Focus::Text => Span::styled("›", app.theme.accent.reversed()),
        (true, _) => Span::styled("›", app.theme.accent),
        (false, true) => Span::styled("│", app.theme.accent.reversed()),
        (false, false) => Span::raw(" "),
    }
}

fn comment(app: &App, comment: &Comment, lines: Option<(u32, u32)>, text: &str, doc: &mut Doc) {
    let to = comment.author.as_ref().map_or("the lead", |author| app.scene.team.label_of(author.as_str()));
    let place = match lines {
        None => "the file".into(),
        Some((first, last)) if first < last => format!("lines {first}-{last}"),
        Some((line, _)) => format!("line {line}"),
    };
    let about = Span::styled(format!(" on {place}, for {to}"), doc.theme.muted);
    doc.item("    ", [labels::you(doc.theme), about]);
    for line in text.split('\n') {
        doc.item(Span::styled("    │ ", doc.theme.accent), [Span::raw(line)]);
    }
}

//! A run's facts in words.

use selector_tui::units;
use subagents::{Record, Spend, Status};

use crate::output;

pub fn indent(depth: usize) -> String {
    if depth == 0 { String::new() } else { format!("{}└ ", "  ".repeat(depth.min(12) - 1)) }
}

pub fn pair(record: &Record) -> String {
    record.pair().map(|pair| pair.to_string()).unwrap_or_default()
}

/// `operator`, `flag`, or `policy FILE:LINE`.
pub fn decider(record: &Record) -> String {
    let by = record.decided_by.map(|by| by.to_string()).unwrap_or_default();
    record.rule.as_ref().map_or_else(|| by.clone(), |rule| format!("{by} {rule}"))
}

pub fn status(record: &Record) -> String {
    match record.status {
        Status::Error if record.was_refused() => "refused".to_owned(),
        Status::Stopped if record.model.is_none() && record.error.is_none() => {
            "cancelled".to_owned()
        }
        status => status.to_string(),
    }
}

pub fn tokens(record: &Record) -> String {
    match record.usage.total() {
        0 => String::new(),
        total => {
            format!("{}{} tok", if record.usage.estimated { "~" } else { "" }, units::tokens(total))
        }
    }
}

pub fn cost(record: &Record) -> String {
    match record.cost {
        Some(usd) => units::dollars(usd),
        None if record.usage.total() > 0 => "cost unknown".to_owned(),
        None => String::new(),
    }
}

pub fn spend(Spend { usd, has_unknown }: Spend) -> String {
    match has_unknown {
        true if usd > 0.0 => format!("{} + unknown", units::dollars(usd)),
        true => "unknown".to_owned(),
        false => units::dollars(usd),
    }
}

pub fn elapsed(record: &Record) -> String {
    let end = record.finished_at.or_else(|| (!record.status.is_finished()).then(Record::now));
    match record.started_at.zip(end).map(|(start, end)| end.saturating_sub(start) / 1000) {
        None => String::new(),
        Some(seconds @ 0..60) => format!("{seconds}s"),
        Some(seconds) => format!("{}m{:02}s", seconds / 60, seconds % 60),
    }
}

/// What is worth a line of its own in going from `before` to `after`.
pub fn step(before: &Record, after: &Record) -> Option<String> {
    if after.started_at.is_some() && (before.started_at.is_none() || before.model != after.model) {
        return Some(format!("runs on {}, by {}", pair(after), decider(after)));
    }
    let activity = after.activity.as_ref().filter(|&now| before.activity.as_ref() != Some(now))?;
    let routine = [
        "starting",
        "thinking",
        "writing",
        "running",
        "waiting to retry",
        Record::AWAITING_SELECTION,
    ];
    (!routine.contains(&activity.as_str())).then(|| activity.to_string())
}

/// One aligned line for each run.
pub fn table(rows: &[(usize, &Record)]) -> String {
    let cells = rows.iter().map(|&(depth, record)| {
        let by = record.decided_by.map(|by| format!(" by {by}")).unwrap_or_default();
        let differs = !record.proposed.is_empty() && record.proposed.pair() != record.pair();
        let proposed =
            if differs { format!(" (asked for {})", record.proposed) } else { String::new() };
        [
            format!("{}{} {}", indent(depth), record.id, record.agent.fit(24)),
            status(record),
            cost(record),
            tokens(record),
            elapsed(record),
            pair(record) + &by,
            format!("{}{proposed}", record.description.fit(60)),
        ]
    });
    output::table(cells, &[2, 3, 4])
}

//! Describes a record in plain words.

use celld_policy::record::{Exchange, Record};
use celld_sandbox::{capacity, healing, validation::Severity};
use jiff::Timestamp;

/// Describes the plugin's answer, and whether the guard refused or delayed it.
pub fn answer(record: &Record) -> String {
    let with_reason = |summary: String, reason: &str, message: &str| {
        format!("{summary} ({})", [reason, message].join(": ").trim_end_matches(": "))
    };
    let outcome = match &record.exchange {
        Exchange::Capacity { input, answer: Some(decision) } => {
            let applied = input.applied;
            let summary = match decision.verdict {
                capacity::Verdict::Hold => format!("kept the count at {applied}"),
                capacity::Verdict::Target(count) => format!("wanted {count} members, with {applied} running"),
                capacity::Verdict::Advise(count) => format!("advised {count} members, without asking for them yet"),
                capacity::Verdict::Uncertain(count) => {
                    format!("would go to {count} members, and could not show that this is safe")
                }
            };
            with_reason(summary, &decision.reason, &decision.message)
        }
        Exchange::Healing { answer: Some(decision), .. } => {
            let summary = match decision.verdict {
                healing::Verdict::Nothing => "asked for no repair".to_owned(),
                healing::Verdict::WaitUntil(at) => {
                    format!("chose to wait until {:.0}", Timestamp::from_millisecond(at).unwrap_or(Timestamp::MAX))
                }
                healing::Verdict::ForceDelete(member) => format!("asked to force-delete member {member}"),
                healing::Verdict::Restart(member) => format!("asked to restart member {member}"),
                healing::Verdict::ReplaceDisk(member) => format!("asked to replace the disk of member {member}"),
            };
            with_reason(summary, &decision.reason, &decision.message)
        }
        Exchange::Render { answer: Some(objects), .. } => format!("rendered {} objects", objects.len()),
        Exchange::Validation { answer: Some(findings), .. } => {
            let errors = findings.iter().filter(|finding| finding.severity == Severity::Error);
            let errors: Vec<_> = errors.map(|finding| format!("{}: {}", finding.field, finding.message)).collect();
            if errors.is_empty() {
                "found no error".to_owned()
            } else {
                format!("found errors ({})", errors.join("; "))
            }
        }
        _ => format!("failed ({})", record.error.as_deref().unwrap_or_default()),
    };
    let notes = record.guard.notes.join("; ");
    let guard = match &record.guard.refused {
        Some(_) => format!(" The guard refused the answer under {notes}."),
        None if notes.is_empty() => String::new(),
        None => format!(" The guard limited the answer: {notes}."),
    };
    format!("The {} plugin `{}` {outcome}.{guard}", record.exchange.role(), record.plugin)
}

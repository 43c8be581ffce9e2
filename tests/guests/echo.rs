//! A plugin of all four roles with no SDK, whose answers show what it was given. `tests/fixtures` has it compiled.

use bindings::{
    celld::policy::log,
    exports::celld::policy::{capacity, healing, render, validation},
};

// Generated code for the canonical ABI.
#[allow(unsafe_code, missing_docs, clippy::all, clippy::pedantic, clippy::unwrap_used)]
mod bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        inline: "package test:echo;
            world echo {
                include celld:policy/render-policy@1.0.0;
                include celld:policy/capacity-policy@1.0.0;
                include celld:policy/healing-policy@1.0.0;
                include celld:policy/validation-policy@1.0.0;
            }",
        world: "test:echo/echo",
        generate_all,
    });

    #[cfg(target_arch = "wasm32")]
    use super::Echo;
    #[cfg(target_arch = "wasm32")]
    export!(Echo);
}

/// The plugin.
pub struct Echo;

fn check(settings: String) -> Result<(), String> {
    log::write(log::Level::Debug, &settings);
    if settings == "{}" { Ok(()) } else { Err(settings) }
}

impl render::Guest for Echo {
    fn check_settings(settings: String) -> Result<(), String> {
        check(settings)
    }

    fn render(input: render::Input) -> Result<Vec<String>, String> {
        let marked = format!("\"labels\":{{\"echo\":\"{}\",", input.operator.namespace);
        Ok(input.objects.iter().map(|object| object.replacen("\"labels\":{", &marked, 1)).collect())
    }
}

impl capacity::Guest for Echo {
    fn check_settings(settings: String) -> Result<(), String> {
        check(settings)
    }

    fn decide(input: capacity::Input) -> Result<capacity::Decision, String> {
        let sample = input.samples.last().ok_or("there is no sample")?.clone();
        let (cpu, cells) = (sample.usage?.cpu_millicores, sample.runtime?.resident_cells);
        let (signals, before) = (input.signals.len(), input.last_action.map_or(0, |action| action.before));
        Ok(capacity::Decision {
            verdict: capacity::Verdict::Target(input.applied + 1),
            reason: "Echo".to_owned(),
            message: format!("{} cpu={cpu} cells={cells} signals={signals} before={before}", sample.name),
            coverage: None,
            state: input.state,
            save: false,
            wake_at: None,
        })
    }
}

impl healing::Guest for Echo {
    fn check_settings(settings: String) -> Result<(), String> {
        check(settings)
    }

    fn decide(input: healing::Input) -> Result<healing::Decision, String> {
        let is_lost = |member: &&healing::Member| {
            member.claim.as_ref().is_some_and(|claim| claim.phase == healing::ClaimPhase::Lost)
        };
        let lost = input.members.iter().find(is_lost).map(|member| member.ordinal);
        Ok(healing::Decision {
            verdict: lost.map_or(healing::Verdict::WaitUntil(input.now + 60_000), healing::Verdict::ReplaceDisk),
            reason: "Echo".to_owned(),
            message: format!("delay={}", input.replacement_delay_ms),
        })
    }
}

impl validation::Guest for Echo {
    fn check_settings(settings: String) -> Result<(), String> {
        check(settings)
    }

    fn validate(input: validation::Input) -> Result<Vec<validation::Finding>, String> {
        Ok(vec![validation::Finding {
            severity: validation::Severity::Warning,
            field: "spec".to_owned(),
            key: "test.echo".to_owned(),
            params: input.user.into_iter().map(|user| (user.name, user.groups.join(","))).collect(),
            message: input.kind,
            remedy: format!("update={}", input.operation == validation::Operation::Update),
        }])
    }
}

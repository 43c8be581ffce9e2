//! Makes the capacity decision from a list of rules. The first rule that applies decides.

use celld_sdk::{
    api::{fleet::Capacity, names::AT_MAXIMUM},
    capacity::{Coverage, Decision, Input, Verdict},
};

use crate::{
    history::{History, Previous, Window, millis},
    observation::{Demand, Observation, digest},
    review, scale_in,
};

/// A message names at most this many members.
const MAX_NAMED_MEMBERS: usize = 3;

pub fn decide(history: &mut History, policy: &Capacity, input: &Input) -> Decision {
    history.note_action(input);
    let times = [history.last_counted, history.pending_since, input.last_action.map(|action| action.at)];
    if !(1..=100).contains(&input.applied) || !is_valid(policy) || times.iter().flatten().any(|time| *time > input.now)
    {
        history.restart();
        history.watermarks.clear();
        return hold("InvalidObservation", "The count or the parameters are out of range, or the clock has gone back");
    }
    let observation = Observation::new(policy, input);
    let decision = Rules { history, policy, input, observation: &observation }.apply();
    let Coverage { useful, pending, covered } = decision.coverage.unwrap_or(observation.coverage);
    let desired = match decision.verdict {
        Verdict::Hold => input.applied,
        Verdict::Target(count) | Verdict::Advise(count) | Verdict::Uncertain(count) => count,
    };
    history.previous = Some(Previous {
        reason: decision.reason.clone(),
        message: decision.message.clone(),
        desired,
        counts: (useful, pending, covered),
    });
    Decision { coverage: Some(Coverage { useful, pending, covered }), ..decision }
}

fn is_valid(policy: &Capacity) -> bool {
    policy.min_replicas <= policy.max_replicas
        && policy.cpu_low_millicores < policy.cpu_high_millicores
        && policy.memory_low_mib < policy.memory_high_mib
        && policy.min_window_seconds <= policy.max_window_seconds
        && policy.sample_interval_seconds <= policy.max_age_seconds
}

struct Rules<'a> {
    history: &'a mut History,
    policy: &'a Capacity,
    input: &'a Input,
    observation: &'a Observation<'a>,
}

impl Rules<'_> {
    fn apply(mut self) -> Decision {
        let Self { policy, input, observation, .. } = self;
        let policy_digest = digest(policy);
        let has_changed = input.interrupted
            || self.history.policy != policy_digest
            || self.history.membership != observation.membership;
        self.history.policy = policy_digest;
        self.history.membership = observation.membership;
        let gap = self.history.last_counted.map(|last| input.now - last);
        let is_counted = gap.is_none_or(|gap| gap >= millis(policy.sample_interval_seconds));
        // If the interval equals the maximum age, the time that sampling takes must not count as a gap.
        let longest_gap = millis(policy.max_age_seconds).max(millis(policy.sample_interval_seconds) + 5000);
        if has_changed || gap.is_some_and(|gap| gap > longest_gap) {
            self.history.restart();
        }
        let repeated = if is_counted { self.count_observation() } else { None };

        if let Some(decision) = self.check_coverage() {
            self.history.restart();
            return decision;
        }
        let demand = observation.demand(policy, input.applied);
        review::run(self.history, policy, &observation.members, input.now, is_counted && repeated.is_none());
        if is_counted && repeated.is_none() {
            return match demand {
                Demand::High => self.grow(),
                Demand::Low => self.shrink(),
                Demand::Neutral => {
                    self.history.high = None;
                    self.history.low = None;
                    hold("WithinThresholds", "No member's load is high, and not every member's load is low")
                }
            };
        }
        let is_interrupted = (self.history.high.is_some() && demand != Demand::High)
            || (self.history.low.is_some() && demand != Demand::Low);
        if is_interrupted {
            self.history.restart();
        }
        match (repeated, self.history.previous.clone()) {
            (Some(name), _) => hold(
                "RepeatedSamples",
                &format!("The samples of {name} have not advanced, so this observation is skipped"),
            ),
            (None, _) if is_interrupted => hold(
                "WindowInterrupted",
                "The load changed between two samples, so the stabilization time starts again",
            ),
            (None, Some(Previous { reason, message, desired, counts: (useful, pending, covered) })) if !has_changed => {
                Decision {
                    coverage: Some(Coverage { useful, pending, covered }),
                    ..Decision::new(Verdict::Advise(desired), &reason, &message)
                }
            }
            (None, _) => {
                hold("PolicyChanged", "The settings or the members changed, so the stabilization time starts again")
            }
        }
    }

    /// Records this observation as the last one counted. Returns the name of a member whose samples have not advanced
    /// since they were last counted, if there is one.
    fn count_observation(&mut self) -> Option<String> {
        self.history.last_counted = Some(self.input.now);
        let members = &self.observation.members;
        let repeated = members.iter().find(|member| {
            let (runtime, metrics) = member.source_times;
            self.history.watermarks.get(&member.id).is_some_and(|mark| runtime <= mark.0 || metrics <= mark.1)
        });
        // The watermarks move only when all samples have advanced, because nodes are not measured at the same moment.
        if repeated.is_none() {
            self.history.watermarks = members.iter().map(|member| (member.id, member.source_times)).collect();
        }
        repeated.map(|member| member.sample.name.clone())
    }

    /// Returns a decision to hold if a member is not useful yet, or if the load of a member is unknown.
    fn check_coverage(&mut self) -> Option<Decision> {
        let Self { policy, input, observation, .. } = *self;
        let causes = |causes: &[String]| match causes.len() {
            0 => format!("there are {} Pods for {} members", input.samples.len(), input.applied),
            1..=MAX_NAMED_MEMBERS => causes.join("; "),
            all => format!("{}; and {} more", causes[..MAX_NAMED_MEMBERS].join("; "), all - MAX_NAMED_MEMBERS),
        };
        if observation.coverage.pending == 0 {
            self.history.pending_since = None;
            if observation.is_complete {
                return None;
            }
            return Some(hold("IncompleteMetrics", &format!("Load is unknown: {}", causes(&observation.not_covered))));
        }
        let waited = input.now - *self.history.pending_since.get_or_insert(input.now);
        Some(if waited >= millis(policy.provisioning_timeout_seconds) {
            hold(
                "IneffectiveCapacity",
                &format!(
                    "Members are still not Ready or not reporting after provisioningTimeoutSeconds: {}",
                    causes(&observation.not_useful)
                ),
            )
        } else {
            hold(
                "PendingCapacity",
                &format!(
                    "The count stays until every member is Ready and reports its load: {}",
                    causes(&observation.not_useful)
                ),
            )
        })
    }

    fn grow(&mut self) -> Decision {
        let Self { policy, input, observation, .. } = *self;
        self.history.low = None;
        if self.history.review.is_some() && input.applied >= policy.min_replicas.unsigned_abs() {
            self.history.high = None;
            return if self.history.strikes < review::MAX_STRIKES {
                hold("ObservingRedistribution", "Checking whether load moves to the members that were added last")
            } else {
                hold(
                    "LoadNotRedistributed",
                    "Two scale-outs took no load from the other members, so no more are made; look for a single overloaded cell",
                )
            };
        }
        let hot = observation.members.iter().find(|member| member.load.is_hot(policy));
        let cause = match hot {
            Some(member) => format!("{} is under high load", member.sample.name),
            None => "The fleet is below minReplicas".to_owned(),
        };
        let max = policy.max_replicas.unsigned_abs();
        let window = Window::extend(&mut self.history.high, input.now);
        if !window.has_reached(policy.min_samples, policy.scale_out_stabilization_seconds, input.now) {
            hold("StabilizingOut", &format!("{cause}; waiting to see that it lasts"))
        } else if self.is_in_cooldown(policy.scale_out_cooldown_seconds) {
            hold("RateLimited", &format!("{cause}; waiting for scaleOutCooldownSeconds"))
        } else if input.applied >= max {
            hold(AT_MAXIMUM, &format!("{cause}, and the fleet has maxReplicas members"))
        } else {
            self.history.proposal = Some(observation.members.iter().map(|member| (member.id, member.load)).collect());
            Decision::new(
                Verdict::Target(max.min(input.applied + policy.scale_out_step.unsigned_abs())),
                "ScaleOutRecommended",
                &cause,
            )
        }
    }

    fn shrink(&mut self) -> Decision {
        let Self { policy, input, observation, .. } = *self;
        self.history.high = None;
        let window = Window::extend(&mut self.history.low, input.now);
        if !window.has_reached(policy.min_samples, policy.scale_in_stabilization_seconds, input.now) {
            hold("StabilizingIn", "Every member's load is low; waiting to see that it lasts")
        } else if self.is_in_cooldown(policy.scale_in_cooldown_seconds) {
            hold("RateLimited", "Every member's load is low; waiting for scaleInCooldownSeconds")
        } else if input.applied <= policy.min_replicas.unsigned_abs() {
            hold("AtMinimum", "Every member's load is low, and the fleet has minReplicas members")
        } else if let Some(risk) = scale_in::risk(policy, &observation.members) {
            Decision::new(
                Verdict::Uncertain(input.applied - 1),
                "ScaleInRecommended",
                &format!("Every member's load is low, but {risk}"),
            )
        } else {
            Decision::new(Verdict::Target(input.applied - 1), "ScaleInRecommended", "Every member's load is low")
        }
    }

    fn is_in_cooldown(&self, seconds: i32) -> bool {
        self.input.last_action.is_some_and(|action| self.input.now - action.at < millis(seconds))
    }
}

fn hold(reason: &str, message: &str) -> Decision {
    Decision::new(Verdict::Hold, reason, message)
}

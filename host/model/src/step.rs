//! The types with which a planner returns one action at a time. The planners of fleets and of previews both use them.

/// What comes next in a reconcile.
#[derive(Debug)]
pub enum Step<Action, Report> {
    /// Carry out this action, record its result in the state, and call the planner again.
    Act(Action),
    /// Nothing more can be done now. Write this report.
    Report(Report),
    /// The object is being deleted, and the operator has removed its finalizer.
    Gone,
}

/// Why a plan ends before its last step. A step returns this as its `Err`, so that `?` skips the steps after it.
pub enum Stop<Action, Outcome> {
    /// This action must be carried out before any later step is considered.
    Act(Box<Action>),
    /// The later steps must wait, and the status reports this outcome as the reason.
    Wait(Outcome),
}

impl<Action, Outcome> From<Box<Action>> for Stop<Action, Outcome> {
    fn from(action: Box<Action>) -> Self {
        Self::Act(action)
    }
}

/// Ends a plan with this action.
pub fn act<T, Action, Outcome>(action: Action) -> Result<T, Stop<Action, Outcome>> {
    Err(Stop::Act(Box::new(action)))
}

//! Lists the gate kinds, and resolves the gates that apply to a change.

use super::checkout::Checkout;
use super::command::{CommandGate, list_command_gates};
use super::kind::{FailureHandling, GateKind};
use super::progress::Observer;
use super::result::GateResult;
use crate::error::Result;
use crate::model::gate::Gate;
use crate::model::policy::Policy;
use crate::task::artifact::load_scope;
use crate::task::context::ChangeContext;

/// The built-in change gates, in the order in which they run and are reported.
static REGISTRY: Registry = Registry(&[
    &super::criteria::CriteriaGate,
    &super::lock::LockGate,
    &super::boundary::BoundaryGate,
    &super::coverage::gate::CoverageGate,
    &super::integrity::IntegrityGate,
    &super::mutation::MutationGate,
]);

struct Registry(&'static [&'static dyn GateKind]);

impl Registry {
    fn list_kinds(&self, policy: &Policy) -> Vec<&'static dyn GateKind> {
        self.0.iter().copied().filter(|kind| !policy.has_gate(kind.name())).collect()
    }

    fn get_kind(&self, gate: &Gate) -> &'static dyn GateKind {
        if !gate.is_change_gate() {
            return &CommandGate;
        }
        let kind = self.0.iter().find(|kind| kind.name() == gate.name);
        *kind.expect("only a registered kind defines a change gate")
    }
}

/// Returns the built-in change gate kinds, except those whose name `policy` uses for its own gate.
pub(crate) fn list_gate_kinds(policy: &Policy) -> Vec<&'static dyn GateKind> {
    REGISTRY.list_kinds(policy)
}

/// Returns the kind of `gate`.
pub(crate) fn get_gate_kind(gate: &Gate) -> &'static dyn GateKind {
    REGISTRY.get_kind(gate)
}

/// Returns whether the built-in gate `name` runs commands from the task's scope.
pub(crate) fn runs_scope_commands(name: &str) -> bool {
    REGISTRY.0.iter().any(|kind| kind.name() == name && kind.runs_scope_commands())
}

/// Returns the name and the claim detail of each built-in gate that `policy` does not configure, and
/// for which `is_defined` is false.
pub(crate) fn list_unconfigured_gates(
    policy: &Policy,
    is_defined: impl Fn(&str) -> bool,
) -> Vec<(&'static str, &'static str)> {
    let kinds = list_gate_kinds(policy).into_iter().filter(|kind| !is_defined(kind.name()));
    kinds.filter_map(|kind| Some((kind.name(), kind.describe_missing_config(policy)?))).collect()
}

/// Returns the tree gates, then the task's change gates.
pub(crate) fn list_gates(context: &ChangeContext<'_>) -> Result<Vec<Gate>> {
    let mut gates = list_command_gates(context);
    let Some(task) = &context.task else { return Ok(gates) };
    let (policy, scope) = (&context.policies.own, load_scope(context.project, task)?);
    for kind in list_gate_kinds(policy) {
        if let Some(mut definition) = kind.define(context, &scope)? {
            definition.runs_scope_commands = kind.runs_scope_commands();
            gates.push(Gate::for_change(kind.name(), definition, policy.timeout()));
        }
    }
    Ok(gates)
}

/// Runs `gate` once, as its kind defines.
pub(crate) fn run_gate(
    context: &ChangeContext<'_>,
    gate: &Gate,
    checkout: &Checkout,
    observer: Observer<'_>,
) -> Result<GateResult> {
    let kind = get_gate_kind(gate);
    let mut result = kind.run(context, gate, checkout, observer)?;
    // The clearing rule treats every failed receipt that has locations as overridable.
    if !matches!(kind.failure_handling(), FailureHandling::Overridable(_)) {
        result.locations.clear();
    }
    Ok(result)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::evidence::Outcome;
    use crate::model::gate::{ChangeGateDefinition, DEFAULT_TIMEOUT};
    use crate::model::scope::Scope;

    struct AuditGate;

    impl GateKind for AuditGate {
        fn name(&self) -> &'static str {
            "audit"
        }

        fn define(
            &self,
            _context: &ChangeContext<'_>,
            _scope: &Scope,
        ) -> Result<Option<ChangeGateDefinition>> {
            Ok(Some(ChangeGateDefinition::default()))
        }

        fn run(
            &self,
            _context: &ChangeContext<'_>,
            _gate: &Gate,
            _checkout: &Checkout,
            _observer: Observer<'_>,
        ) -> Result<GateResult> {
            Ok(GateResult::new(Outcome::Pass, ""))
        }
    }

    static TEST_REGISTRY: Registry = Registry(&[&AuditGate]);

    fn list_kind_names(registry: &Registry, policy: &str) -> Vec<&'static str> {
        let policy = Policy::parse(policy.as_bytes()).unwrap();
        registry.list_kinds(&policy).iter().map(|kind| kind.name()).collect()
    }

    #[test]
    fn built_in_gate_yields_to_policy_gate_of_same_name() {
        assert_eq!(list_kind_names(&TEST_REGISTRY, "gates: {other: make}"), ["audit"]);
        for policy in ["gates: {audit: make}", "gates: {audit: {run: make, when: final}}"] {
            assert!(list_kind_names(&TEST_REGISTRY, policy).is_empty(), "{policy}");
        }
    }

    #[test]
    fn policy_gate_with_built_in_name_runs_as_command() {
        let policy_gate = Policy::parse(b"gates: {audit: make}").unwrap().list_gates().remove(0);
        assert_eq!(TEST_REGISTRY.get_kind(&policy_gate).name(), "command");
        let built_in_gate =
            Gate::for_change("audit", ChangeGateDefinition::default(), DEFAULT_TIMEOUT);
        assert_eq!(TEST_REGISTRY.get_kind(&built_in_gate).name(), "audit");
    }

    #[test]
    fn registered_names_are_unique() {
        let names = list_kind_names(&REGISTRY, "test: make");
        assert_eq!(std::collections::HashSet::<_>::from_iter(&names).len(), names.len());
    }

    #[test]
    fn definition_serializes_only_its_fields_in_insertion_order() {
        let definition = ChangeGateDefinition::default()
            .with_field("rules", ["a"])
            .with_field("budget", 2)
            .with_commands(vec!["make".into()]);
        let gate = Gate::for_change("audit", definition, DEFAULT_TIMEOUT);
        assert_eq!(
            serde_json::to_string(&gate).unwrap(),
            r#"{"name":"audit","rules":["a"],"budget":2}"#
        );
        assert_eq!((gate.get_field("budget"), gate.get_field::<u32>("other")), (Some(2), None));
    }
}

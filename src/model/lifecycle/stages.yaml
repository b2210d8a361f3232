# The lifecycle. `next` selects one of these steps from a task's records, and `brief` gives each
# role what is listed for it here.

# The maximum number of failed rounds (gates or review) for a task.
rounds: 6

# A stage with a `starts` lane may begin a task. The others need one.
stages:
  ideate:
    starts: full
    steps: [ideate]
  discuss:
    starts: full
    steps: [scope]
  plan:
    starts: full
    steps: [scope, design, approve]
  implement:
    steps: [test, build, trust, check, repair, relock, fix, cover, strengthen, rework, tickets]
    gates: [criteria, lock, boundary, coverage]
  review:
    steps: [trust, check, repair, review, decide]
    gates: [criteria, lock, boundary, coverage]
    panel: [test-engineer, simplifier, doc-reviewer]
  capture:
    steps: [accept, promote, curate, commit, close]
  quick:
    starts: quick
    steps: [build, trust, check, repair, fix, review, rework, decide, accept, curate, close,
            approve, tickets, open, resolve, save, merge, commit, promote]
    gates: [coverage]

# An actor is a role, `caller` (whoever runs the lifecycle), or `person`. A step that is
# `on-request` waits for the user's command, so an agent may stop before it.
steps:
  ideate:
    actor: ideator
    instruction: propose different directions for the request
    produces: [ideas]
    on-request: true
  scope:
    actor: scoper
    instruction: write the scope, with criteria that a command can check
    produces: [scope]
  design:
    actor: planner
    instruction: design how to build what the scope asks for
    produces: [design]
  approve:
    actor: person
    instruction: approve the plan, with any tickets that it calls for
    typed: /harmonia:autopilot approve
  test:
    actor: test-engineer
    instruction: write the tests that define the goal, and lock them
    produces: [tests, lock]
  build:
    actor: implementer
    instruction: make the change
    produces: [code, diff-summary]
  trust:
    actor: person
    instruction: read the commands that the gates would run, and consent to them
    typed: /harmonia:trust
  check:
    actor: caller
    instruction: run the gates
    produces: [receipts]
  repair:
    actor: person
    instruction: repair the gate that keeps ending in an error
  relock:
    actor: test-engineer
    instruction: restore the tests that changed behind the lock, or stand by the edit and lock again
    produces: [tests, lock]
  fix:
    actor: implementer
    instruction: make the failing gates pass
    produces: [code, diff-summary]
  cover:
    actor: test-engineer
    instruction: test the uncovered lines, and lock again
    produces: [tests, lock]
  strengthen:
    actor: test-engineer
    instruction: make tests fail for the surviving mutants that matter, and lock again even if you change nothing
    produces: [tests, lock]
  review:
    actor: reviewer
    instruction: review the change and record a verdict
    produces: [verdict]
  rework:
    actor: implementer
    instruction: answer the findings (any about locked tests go to the test engineer first)
    produces: [code, diff-summary]
  decide:
    actor: person
    instruction: revise the scope, reject the work with directions, overrule the review, or abandon
  accept:
    actor: person
    instruction: try the change, then accept or reject it
    typed: /harmonia:accept
    produces: [acceptance]
  curate:
    actor: knowledge-curator
    instruction: file what the task taught
    typed: /harmonia:capture
    produces: [learnings, lessons]
    on-request: true
  # The caller commits a small change.
  commit:
    actor: committer
    instruction: commit exactly what was accepted
    typed: /harmonia:capture
    produces: [commits]
    on-request: true
  # A split task's step is that of a ticket. This one applies when no ticket has a step.
  tickets:
    actor: person
    instruction: abandon the tickets that wait for an abandoned one
  open:
    actor: caller
    instruction: give the ticket its worktree
  resolve:
    actor: implementer
    instruction: bring in the other tickets with `git merge INTEGRATION`, resolve the conflicts so that both sides' work holds, and commit the merge
    produces: [code, commits]
  save:
    actor: caller
    instruction: commit the ticket's work
    produces: [commits]
  merge:
    actor: caller
    instruction: merge the ticket into its parent
  promote:
    actor: caller
    instruction: move the task's own branch to the integrated work
  close:
    actor: caller
    instruction: close the task
    on-request: true

# The artifacts that each role reads, and what else its brief shows. The gate report holds the
# uncovered lines, the exemptions, the relocks and the criteria that never failed.
roles:
  ideator:
    reads: [request, ideas, insights]
    sees: [learnings]
  rubber-duck:
    reads: [request, ideas, insights, scope]
    sees: [learnings]
  scoper:
    reads: [request, ideas, insights, scope]
    sees: [commands, findings, learnings]
  planner:
    reads: [request, scope, design]
    sees: [commands, findings, related-files, boundary-decisions, learnings]
  test-engineer:
    reads: [scope, design, diff-summary, gate-report]
    sees: [commands, findings, receipts, affected, learnings, change]
  implementer:
    reads: [request, scope, design, diff-summary, gate-report]
    sees: [commands, findings, receipts, learnings, files]
  reviewer:
    reads: [request, scope, design, diff-summary, gate-report]
    sees: [receipts, findings, lenses, dependents, decisions, learnings, change]
  simplifier:
    reads: [scope, design]
    sees: [learnings, change]
  doc-reviewer:
    reads: [scope, diff-summary]
    sees: [learnings, change]
  doc-producer:
    reads: [request, scope, diff-summary]
    sees: [receipts, learnings, change]
  knowledge-curator:
    reads: [scope, design, diff-summary, gate-report]
    sees: [history, learnings, files]
  committer:
    reads: [scope, diff-summary]
    sees: [receipts, learnings, files]

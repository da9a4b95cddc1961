"""The rules service: agent rule files that keep up with the code.

    delivery.importing   rule files become rules; a hand edit becomes a proposal
    scanning             rules are held against git history, which raises findings
    findings.triage      people file, accept and dismiss findings
    drafting             accepted findings, or a person, make a proposed version
    approval             a person or the judge makes it current; rollback
    delivery.syncing     approved text goes back into the files

`git`, `files` and `drift` know git and Markdown, and no database. `rulebook`, `workspaces`
and `audit` hold the rest of the model, and `web` puts the features' pages and API together.

Commands and pages only translate. A function that writes takes `(service, actor, ...)`, checks
the actor's role and runs its own transaction. One that only reads takes `(tx, actor, ...)`. Both
see nothing but the actor's workspace, and refuse with one of `site.errors`.
"""

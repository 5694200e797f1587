"""ApplicationSets, Applications and AppProjects."""

from bot.cluster.encode._fields import Fields, compact, conditions, timestamp
from bot.model.argocd import App, AppSet, Hydration, Operation, Project, Resource, Step, Task


def app_set(record: AppSet) -> Fields:
    rolling = {"type": "RollingSync", "rollingSync": {"steps": [_step(step) for step in record.steps]}}
    entries = [
        compact(
            application=name,
            status=entry.status,
            message=entry.message,
            lastTransitionTime=timestamp(entry.changed),
            targetRevisions=entry.revisions,
        )
        for name, entry in record.entries.items()
    ]
    return compact(
        metadata=compact(labels=record.labels),
        spec=compact(strategy=record.steps and rolling, syncPolicy=compact(applicationsSync=record.applications_sync)),
        status=compact(applicationStatus=entries, conditions=conditions(record.conditions)),
    )


def _step(step: Step) -> Fields:
    expressions = [compact(key=e.key, operator=e.operator, values=sorted(e.values)) for e in step.expressions]
    return compact(matchExpressions=expressions) | ({} if step.max_update is None else {"maxUpdate": step.max_update})


def app(record: App) -> Fields:
    sources = [compact(repoURL=s.repo_url, targetRevision=s.target_revision, chart=s.chart) for s in record.sources]
    where = {"server" if "://" in record.destination else "name": record.destination}
    automated = {"enabled": record.auto_sync, "selfHeal": record.self_heal, "allowEmpty": record.allow_empty}
    spec = compact(
        project=record.project,
        destination=compact(**where, namespace=record.destination_namespace),
        syncPolicy={"automated": automated}
        | compact(syncOptions=record.sync_options and record.sync_options.split(",")),
        ignoreDifferences=[compact(**ref._asdict(), jqPathExpressions=["..|.image?"]) for ref in record.ignored_images],
    )
    deployed = compact(**_revisions(record.deployed_revisions), deployedAt=timestamp(record.deployed))
    deployed |= compact(deployStartedAt=timestamp(record.first_deployed))
    status = compact(
        controllerNamespace=record.controller_namespace,
        sync=compact(status=record.sync_status, **_revisions(record.revisions)),
        health=compact(
            status=record.health, message=record.health_message, lastTransitionTime=timestamp(record.health_changed)
        ),
        reconciledAt=timestamp(record.reconciled),
        conditions=conditions(record.conditions),
        resources=[_resource(resource) for resource in record.resources],
        operationState=record.operation and _operation(record.operation),
        summary=compact(images=record.images),
        history=deployed and [*map(_revisions, record.past_revisions), *[deployed] * (1 + record.repeated)],
        sourceHydrator=_hydration(record.hydration or Hydration(), record.hydration_error),
    )
    skip = {"argocd.argoproj.io/skip-reconcile": "true"} if record.skip_reconcile else {}
    return compact(
        metadata=compact(labels=record.labels, annotations=skip),
        spec=spec | ({"source": sources[0]} if len(sources) == 1 else compact(sources=sources)),
        status=status,
        operation=record.sync_requested and {"sync": {}},
    )


def _hydration(found: Hydration, error: str) -> Fields:
    phase = "Failed" if error else found.phase
    return compact(
        currentOperation=compact(phase=phase, message=error, startedAt=timestamp(found.started), drySHA=found.dry),
        lastSuccessfulOperation=compact(drySHA=found.last_dry, hydratedSHA=found.last_hydrated),
    )


def _revisions(revisions: tuple[str, ...]) -> Fields:
    return {"revision": revisions[0]} if len(revisions) == 1 and revisions[0] else {"revisions": revisions}


def _item(item: Resource | Task) -> Fields:
    return compact(group=item.group, kind=item.kind, namespace=item.namespace, name=item.name, status=item.status)


def _resource(resource: Resource) -> Fields:
    health = compact(status=resource.health, message=resource.health_message)
    return _item(resource) | compact(
        hook=resource.hook, requiresPruning=resource.requires_pruning, health=health, syncWave=resource.wave or None
    )


def _operation(operation: Operation) -> Fields:
    tasks = [
        _item(t)
        | compact(message=t.message, hookType=t.hook_type, hookPhase=t.hook_phase, syncPhase=t.sync_phase)
        | compact(images=t.images)
        for t in operation.tasks
    ]
    return compact(
        phase=operation.phase,
        message=operation.message,
        startedAt=timestamp(operation.started),
        finishedAt=timestamp(operation.finished),
        retryCount=operation.retry_count,
        operation=compact(
            initiatedBy=compact(username=operation.username, automated=operation.automated),
            retry={"limit": operation.retry_limit},
            # Records keep only that some resources were selected, not which.
            sync=compact(dryRun=operation.dry_run, resources=operation.partial and [{}]),
        ),
        syncResult=compact(**_revisions(operation.revisions), resources=tasks),
    )


def project(record: Project) -> Fields:
    windows = [
        compact(
            kind=window.kind,
            schedule=window.schedule,
            duration=window.duration,
            timeZone=window.time_zone,
            applications=window.applications,
            namespaces=window.namespaces,
            clusters=window.clusters,
            andOperator=window.match_all,
        )
        for window in record.windows
    ]
    return {"spec": compact(syncWindows=windows)}

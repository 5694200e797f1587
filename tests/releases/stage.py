"""The incident tests' stage, with the releases, cards and direct messages that it would store and send."""

import contextlib

from bot.notify.cards import release as documents
from bot.notify.records import Action, Follow, FollowKind, Form, is_about_releases
from tests.notify.stage import SentMessage, Stage

LINK = "https://slack.example.org/archives/incident"


class ReleaseStage(Stage):
    def __init__(self, **options):
        super().__init__(**options)
        self.sets, self.showing = [], True
        self.releases = {}  # as the store has them, archived ones too
        self.writes = 0
        self.shown = {}

    @property
    def cards(self):
        return [sent for (_, form), sent in self.shown.items() if form is Form.RELEASE]

    @property
    def card(self):
        (only,) = self.cards
        return only

    @property
    def direct(self):
        return [sent for (_, form), sent in self.shown.items() if form is not Form.RELEASE]

    def follow(self, kind=FollowKind.SET, *targets, name="sites", channel="#rollouts", user="U0ALICE"):
        sets = (f"ApplicationSet/argocd/{name}",) * (kind is FollowKind.SET)
        follow = Follow(user, "T0HOME", channel, self.now, kind, name, sets, targets)
        self.state.follows[follow.id] = follow
        self.consider()

    @contextlib.contextmanager
    def unseen(self):
        """What happens in the block reaches the engine as one report, after it."""
        self.showing = False
        yield
        self.showing = True
        self.sets[0].show()

    @contextlib.contextmanager
    def stopped(self):
        with self.unseen():
            self.restart_blind()
            yield

    def apply(self, decision):
        entries = [entry for entry in decision.outbox if is_about_releases(entry.message)]
        decision.outbox = [entry for entry in decision.outbox if entry not in entries]
        super().apply(decision)
        self.releases |= decision.releases
        self.writes += len(decision.releases)
        for entry in entries:
            message = decision.release_messages[entry.message]
            permissions = self.options.permissions(message.follow.channel if message.follow else message.channel)
            links = {incident.rollout: LINK for incident in self.state.incidents.values() if incident.open}
            releases = [self.releases[key] for key in message.releases]
            document = documents.draw(message, releases, permissions, links, "/rollout", self.now)
            key = message.id, message.form
            assert (key in self.shown) == (entry.action is Action.EDIT)
            sent = self.shown.setdefault(key, SentMessage(document, self.now, message.channel))
            sent.document, sent.edits = document, sent.edits + (entry.action is Action.EDIT)
        return decision

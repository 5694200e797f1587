"""Tells release cards from other messages as a reader would, by their buttons."""


def is_card(message) -> bool:
    return (
        not message.only_for and not message.thread_ts and not {"What changed", "Releases"}.isdisjoint(message.buttons)
    )


def cards(slack, channel=None) -> list:
    return list(filter(is_card, slack.messages(channel)))


def alerts(slack, channel=None) -> list:
    return [message for message in slack.messages(channel) if not is_card(message)]


def wait_for_card(slack, text, channel=None, timeout=30):
    def found():
        return next((card for card in cards(slack, channel) if text in card.plain), None)

    return slack.wait_for(found, timeout, f"a card that says {text!r}")

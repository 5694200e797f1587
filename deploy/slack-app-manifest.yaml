# Paste this at https://api.slack.com/apps: Create New App > From a manifest.
# Then install the app (the xoxb- bot token) and, under Basic Information, add an
# app-level token with the scope connections:write (the xapp- token).
display_information:
  name: stepwatch
  description: Says which Argo CD rollout step is stuck and why, who waits behind it, and what each tenant serves.
  background_color: "#1f2933"
features:
  app_home:
    # Slack has no private files in a channel, so logs and tables arrive as direct messages. So does news for followers.
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false # people may ask there if STEPWATCH_ANSWER_CHANNELS holds *
  bot_user:
    display_name: stepwatch
    always_online: false
  slash_commands:
    - command: /rollout
      description: Ask about rollouts, releases, tenants, versions and incidents
      usage_hint: status | why <tenant> | logs <tenant> | versions | releases | follow <set> | incidents | help
      should_escape: true # Without it, `assign @name` carries no user id.
oauth_config:
  scopes:
    bot:
      - app_mentions:read # questions in an incident's thread
      - channels:history # find its own post after a send whose outcome is unknown
      - channels:read # turn a channel's name into its id; check that a follower may still read it
      - chat:write # post and edit incidents and release cards
      - commands # /rollout
      - files:write # whole logs and tables
      - groups:history # as channels:history, for private channels
      - groups:read # as channels:read, for private channels
      - im:history # questions in a direct message; find a message to a follower whose send got no answer
      - im:write # write to a follower; send a file to the one who asked
      - users:read # who acked, for timelines; whether a follower or a Grid member is still admitted
settings:
  event_subscriptions:
    bot_events:
      - app_mention
      - message.im
  interactivity:
    is_enabled: true
  org_deploy_enabled: false
  socket_mode_enabled: true
  token_rotation_enabled: false

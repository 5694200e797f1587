"""The RE2 pattern of each keyword, under the keyword's name."""


def _words(choices: str) -> str:
    """Whole words of prose, not parts of a path, a flag or a name such as `--fail-fast` or `error-404.html`."""
    return rf"(?i:(?:^|[^\w/.$-]|\.\.|\\n)(?:{choices})(?:$|[^\w/.=-]|\.(?:$|\W)))"


_CLASS = r"[A-Za-z0-9](?:Error|Exception|Fault|Failure|Violation)"
_BAD_STATUS = r"(?:4[0-2][0-9]|50[0-9]|52[0-9])"

LABEL = (
    r"""(?i:(?:^|[\s\[("':>|])(?:error|fatal|panic|failure|failed|fail|exception|abort(?:ed|ing)?)"""
    r"""(?: ?[\[(][\w .:-]+[\])]| #?[A-Z]*-?[0-9]+| at [^:]+)?(?:!|\s?:(?:\s|$)))"""
    r"|(?:^|[\s\[(])(?:ERROR|FATAL|FAILED|FAILURE|FAIL|ERR!?|PANIC|UNREACHABLE|NOK|KO)(?:$|[\s\]):!])"
    r"""|(?i:(?:^|[\s{,"])(?:err|errors?|exception|error[._]?message|cause)"?[=:] ?(?:"[^"]|\{ ?"|\[[{"]))"""
    r"|(?:^|\s)(?:err|error)=\w|^\s*(?:✗|✖|✘|×|❌|✕|⨯|●|!!+|! |\*\*\*?|not ok|E {2,}|\[[xX!]\])|(?:✗|✘|❌)"
    r"|\bpanicked at\b|^\s*[0-9]+\) \S|^Error |\berror [0-9A-Z]+[0-9](?::| at )|^CONFLICT |^Msg [0-9]+, Level"
    r"|(?i:\buncaught\b|\bunhandled\b)"
)
EXCEPTION = (
    rf"{_CLASS}\]?(?: ?[\[(][\w ]+[\])])?(?::(?:\s|$)|\s*$|\))|{_CLASS}\([\"']"
    r"|^\s*(?:Caused by: )?(?:[a-z_][\w]*\.)+[A-Z]\w+: |^\s*(?:[A-Z]\w+(?:::|\\))+[A-Z]\w+: "
    r"|\((?:[A-Z]\w+(?:::|\.))+[A-Z]\w+\)(?:$|\s)|\.(?:exceptions?|errors?)\.[A-Z]\w+|^\s*In \S+ line [0-9]+:"
)
CAUSED_BY = r"(?i:^\W*(?:caused by|root cause|cause|reason|because|inner ?exception|original error)\W*:)|^\s*---> "
SYSTEM = _words(
    r"no such (?:file|host|table|column|key|bucket|device|\w+)|permission denied|access (?:is )?denied"
    r"|not permitted"
    r"|read-only|connection (?:refused|reset|closed|timed out|lost)|timed out|i/o timeout|broken pipe|unreachable"
    r"|no route to host|(?:name|service) not known|(?:not|n't) resolve|name resolution|command not found"
    r"|exec format error|bad interpreter|(?:is|not) a directory|already in use|unbound variable|syntax error"
    r"|parameter (?:null or )?not set|deadline exceeded|deadlock|lock (?:wait )?timeout|gone away|unauthorized"
    r"|forbidden|authentication failed|unknown authority|certificate (?:has expired|verify failed|is valid for)"
    r"|does(?: not|n't) exist|duplicate (?:key|entry|column)|violates|constraint failed|(?:nil|null) pointer"
    r"|out of range"
)
RESOURCE = (
    _words(
        r"no space left|out of memory|oom-?killed|cannot allocate|memory size of [0-9]+ bytes exhausted"
        r"|disk (?:is )?full"
        r"|quota exceeded|too many (?:open files|connections|clients)|segmentation fault|core dumped|bus error"
        r"|illegal instruction|stack overflow|heap space"
    )
    + r"|(?:^|[0-9] +|signal: )(?:Killed|killed|Terminated|Aborted)(?:$|  )|\bSIG(?:KILL|SEGV|ABRT|BUS|ILL)\b"
)
WRONG = _words(
    r"cannot|can ?not|(?:ca|could|wo|does|did|is|was|are|has|have|do)n(?:'|’)t|unable to|no longer|not found"
    r"|(?:could|does|did|do|will|is|was|were|are|has|have|may|must) not"
    r"|not (?:a |an |be )?(?:[a-z]+ed|[a-z]+ble|set|valid|in|of|one of|empty|present|enough)"
    r"|invalid|illegal|unknown|unrecogni[sz]ed|undefined|undeclared|unexpected(?:ly)?|unsupported|unresolved"
    r"|unavailable|unsatisfi\w+|unmet|unhealthy|unterminated|incompatible|inconsistent|incorrect|insufficient"
    r"|malformed"
    r"|missing|mismatch(?:ed)?|conflict(?:s|ing)?|corrupt(?:ed)?|denied|nonexistent|refus(?:ed|es|ing)|rejected"
    r"|expired|revoked"
    r"|exceed(?:s|ed)|exhausted|violat(?:ed|ion)|already (?:exists?|been|taken|locked|in use|[a-z]+ed by)|must"
    r"|(?:is|are) required"
    r"|too (?:long|large|big|many|few|old|new|short|small|low|high)|out of (?:date|sync|order|bounds)|dirty|wrong"
    r"|no (?:[\w'\"-]+ ){1,4}(?:found|exists|available|defined|specified|provided|named|matches|configured)|has no"
    r"|no matching"
    r"|(?:is|are|would be) (?:truncated|locked|empty|immutable|ambiguous|blocked|held|sealed|suspended)|ambiguous"
    r"|timeout (?:of|after|while)"
)
DOUBT = _words(
    r"not|no|none|never|nothing|only|but|however|still|yet|instead|without|requires?d?|needs?|expect(?:s|ed)?"
    r"|bad|stale"
    r"|differs?|different|changed since|modified|(?:newer|older|greater|less|more|higher|lower|fewer) than"
    r"|behind|ahead"
    r"|drift(?:ed)?|diverged?|locked|blocked|held|disabled|timeout|duplicates?|lost|losing|loss|would|unapplied"
    r"|orphan(?:ed|s)?"
    r"|below|above|over|outside|broken|stuck|down|lacks?|absent|obsolete|outdated|destructive|unsafe|crossed"
    r"|another|degraded"
)
FAILED = _words(r"fail(?:s|ed|ure|ures|ing)?|errors?|errored|fatal|exception|abort(?:ed|ing)?|crash(?:ed)?|problems?")
CODE = (
    r"\b(?:SQLSTATE\b|[A-Z]{2,6}-[0-9]{4,5}:|ERR_[A-Z_]+|ER_[A-Z_]+|SQLITE_[A-Z]+|\[Errno -?[0-9]+\]"
    r"|os error [0-9]+)"
    r"|\bE(?:NOENT|ACCES|PERM|CONN[A-Z]+|TIMEDOUT|NOTFOUND|ROFS|NOSPC|EXIST|ADDRINUSE|AI_AGAIN|PIPE|INVAL|NOMEM)\b"
    r"|(?i:\b(?:error|code)[ :=\[(]+)[A-Z]{0,3}[0-9]{4,}|\b(?:x509|tls|pq|rpc error):|\bNOAUTH\b|\(error\) "
    r"|\b[A-Z][A-Za-z]+(?:NotFound|Denied|Exceeded|Mismatch|BackOff)\b|\b(?:NoSuch|Invalid|Unknown)[A-Z][a-z]"
    r"|\b[A-Za-z]+_(?i:exception|denied|exceeded|not_found|mismatch)\b|\b(?i:invalid)_[A-Za-z]"
)
HTTP = (
    rf"""(?i:\b(?:http(?:/[0-9.]+)?|status(?:[ _]?code)?|code|returned(?: error)?|response|responded with|got"""
    rf"""|answered)\\?"?[ :=]+"?"""
    rf"|-> |=> |→ ){_BAD_STATUS}\b|\b{_BAD_STATUS}[ :(]+(?:Bad|Unauth|Forb|Not |Method|Conf|Gone|Unproc|Too"
    rf"|Intern|Serv|Gate)"
    rf"|^{_BAD_STATUS}$|(?:^|[\s\[]){_BAD_STATUS}\]? +(?:/|https?:)"
    rf"|(?:^|\s|:/)/\S* +\W?{_BAD_STATUS}(?:$|[\s)\]])|\b(?:GET|POST|PUT|PATCH|DELETE|HEAD) \S+ +\W?{_BAD_STATUS}\b"
)
COMPARISON = (
    r"(?i:\b(?:expected|expecting|wanted|want|needs?|requires?|required)\b.*\b(?:got|but|actual|received|found"
    r"|have|has)\b|\bexpected\b.*\bto\b"
    r"|\b(?:got|found|have)\b.*\b(?:want|wanted|expected|need)\b"
    r"|^\W*(?:(?:expected|received|actual)\b[\w ]*|got|want|found|left|right):|\bassert(?:ing|ion)?\b)| !==? |\" -> \""
)
SOURCE = (
    r"^[\w./-]+: (?:line )?[0-9]+: |^\S+\.\w+:[0-9]+(?::[0-9]+)?: | at \S+ line [0-9]+[.,]"
    r"|^[a-z][\w-]*: \([0-9]+\) "
)
PARTICULAR = r"""(?:^|[\s(])(?:'[^']+'|\\?"[^"]+"|`[^`]+[`']|/\w[\w.-]*/|[A-Z]+_[A-Z_]+\b)"""
FATAL = r"""(?i:(?:level|lvl|severity|@l)"?[=:] ?"?(?:fatal|crit|panic|60\b)|^panic: |^(?:php )?fatal error)"""
RETRY = (
    _words(
        r"retry(?:ing)?|retries left|(?:try|trying) again in|trying again|sleeping|waiting|not (?:yet )?(?:ready|up)"
        r"|(?:attempt|try) #?[0-9]+(?:/[0-9]+)?|backing off|reconnecting"
    )
    + r"""|(?i:retry\w*"?[=:] ?true)"""
)
TOLERATED = (
    _words(
        r"ignor(?:ed|ing)|skipp(?:ed|ing)|continuing|proceeding|carrying on|going on|moving on|falling back"
        r"|fall(?:s )?back"
        r"|(?:using|use) (?:the |local |built-in )?defaults?|defaulting|non-?(?:fatal|critical|blocking)|not fatal"
        r"|harmless"
        r"|optional|best[ -]effort|as (?:expected|intended)|is expected|that(?: i|')s (?:fine|ok)|anyway|tolerated"
        r"|allowed to fail|creating it|will be (?:queued|retried|created|disabled)"
    )
    + r"|(?i:\((?:expected|ok|fine)\b)|\|\| true|[,;] [\w ]+ (?:disabled|turned off)\W*$"
)
NOTICE = r"(?i:deprecat|\btelemetry\b|new (?:\w+ )?(?:version|release) |\binsecure\b)|[a-z]Warning: |^npm notice"
PASSED = (
    r"^\W*(?:✓|✔|√|✅|ok\b|OK\b|PASS\b|SKIP\b|XFAIL\b)|(?:\s|\.\.)(?:PASSED|XFAIL|SKIPPED|DONE|OK|ok)(?:\s*$"
    r"|\s+[\[(])"
    r"|(?i:(?:^|[^n] )(?:successfully|succeeded)\b|\bexit(?:ed)?(?: with)?(?: code| status)? 0\b)"
)
VERDICT = (
    r"(?i:\bexit(?:ed|ing)?(?: with)?(?: (?:a )?non-?zero)?(?: exit| error)?[ _]?(?:code|status|value)?\W{1,3}[1-9]"
    r"|non-?zero (?:exit|return|code|status)|\b(?:failed|finished|ended|returned) with (?:exit "
    r"|error )?(?:status|code)"
    r"|\b(?:rc|status|code)[= ][1-9][0-9]?\s*$|\bsee (?:the \w+ )?above"
    r"|(?:^|[^\w .]|\. |with|had|found|was|were|of)\s*\b[1-9][0-9]* (?:\w+ )?(?:failed|failing|failures?|errors?)\b"
    r"|\b(?:failed|failures|errors) *[:=] *[1-9][0-9]*(?:$|[\s,])|\b(?:command|build|compilation"
    r"|target \S+) fail(?:ed|ure)\b"
    r"|^\W*(?:[\w:-]+ ){0,4}(?:failed|aborted|aborting|exiting|giving up|stopping|halt(?:ed|ing)|cancell?ed"
    r"|unsuccessful)(?: (?:after|in|now)[\w. ]*)?\W*$"
    r"|\b(?:returned|exited|ended with) [1-9][0-9]{0,2}\W*$|\bwith errors\W*$|\bexiting now\b|\bundoing\b"
    r"|\b[0-9]+ of [0-9]+ \w+ (?:failed|did not pass)|\bthe command .* failed\W*$"
    r"|\b(?:upgrade|update|migration|deploy\w*|run|job|hook|import|release|rollout) (?:was )?stopped\b"
    r"|\b(?:ok|success|passed|healthy)\"?[=:] ?false\b|\bdid not (?:complete|finish|succeed|pass)\W*$)"
    r"|\*\*\* \[.*\] Error [0-9]|\bELIFECYCLE\b|\bscript \S+ failed\b|^\W*FAIL(?:URES)?\W*$"
)
ADVICE = (
    r"(?i:^\W*(?:see|hint|help|note|tip|try|learn more|read more|visit"
    r"|please (?:see|report|check|refer|read|visit))\b"
    r"|\bfor (?:more|further|additional) (?:info|details|help)"
    r"|\b(?:(?:re-?)?run\b.* (?:with|for|passing) .*|use -+)(?:debug|verbose|trace|usage|help)"
    r"|\bto see the full|\blog of this run|\bget more help|\blog(?:s| files)? (?:were|was) not written)"
)
CONSEQUENCE = (
    r"(?i:transaction is aborted|context cancell?ed|due to (?:a |the )?(?:previous|earlier)|quitquitquit"
    r"|aborted +\(core dumped"
    r"|^\W*suppressed: )"
)
FAILED_REMOVAL = (
    r"(?:^|: )(?:rm|rmdir|unlink|kill|pkill|umount): |(?i:\b(?:not|n't|to) (?:remove|delete) \S*(?:/tmp|lock|pid))"
)
ZERO = (
    r"(?i:\b(?:0|no|zero|without) (?:\w+ )?(?:error|fail|problem|conflict|missing|invalid|reject)"
    r"|(?:error|fail|unreachable|missing|invalid|reject|skip|ignor)\w*\W{1,4}(?:0|false|null|nil|none)\b)"
)
# The words of a command that a wrapper quotes say nothing about its failure.
QUOTED_COMMAND = r"""[Cc]ommand ["'`].*["'`] (exited|returned|failed)"""
FRAME = (
    r"^[\s|]*at:? (?:\S+ ?\(|async |new |\S+:[0-9]+|\S+ \[as |[\w.$<>`+]+\[)|^[\s|]*File \".*\", line [0-9]+"
    r"|^\s*#[0-9]+ +[\S]"
    r"|^\s*\.\.\. ?[0-9]+ (?:more|common|lines)|^\s*(?:from |# )?\S+:[0-9]+:in [`'][^']*'\s*$"
    r"|^\s*\S+\.\w+:[0-9]+(?: \+0x\w+|: (?:in \w+|\w+Error))?\s*$"
    r"|^(?:created by \S+.*|[\w./-]+\.[\w.()*\[\]]+\((?:0x[^)]*|\{.*|\.\.\.)?\))$|^goroutine [0-9]+ "
    r"|^\s+[0-9]+: +(?:0x|\S+$|<)"
    r"|^\s+\([\w ]+ [0-9.]+\) \S+:[0-9]+|^\s*--- End of "
    r"|(?i:^\s*(?:stack ?(?:back)?trace|backtrace|exception trace):?\s*$)"
    r"|^[\s|+]*(?:Exception Group )?Traceback \(most recent|^\s*\S+(?:->|::)\w+\(\) at "
    r"|^\s*\S+ called at \S+ line|^\s*throw [\w]+;?$|^Node\.js v"
    r"|^\s*[\w./-]+\.(?:\(\*\w+\)\.)\w[\w.]*$|^(?:main|runtime)\.[\w.]+$|^\s*[0-9]+ +[\w/.-]+:[0-9]+$"
    r"|^\s+[\w\\]+::\w+\(.*\)$|^node:\S+:[0-9]+$|^\s+\+[0-9]+ \w+ frames|^[0-9]+\. \S.* @ 0x|^\s+warnings\.warn\("
)
LISTING = (
    r"^\s*(?:>|➜|❱)? *[0-9]+ ?(?:\||▕|│)|^\S*[0-9]{12}\S*$|^\s+exit [0-9]+$|^\s*echo \"|^\s+(?:const|let|var) \w+ = "
    r"|^[│ ]*[├└]─"
    r"|^[<>] [A-Za-z-]+: |^\s+(?:raise|throw"
    r"|except|catch|return|if|def) .*[(:;{]"
    r"|^[\w:. -]+  # [A-Z]|^\s+\w+: (?:undefined|null|None|false|true),?$"
    r"|^\s*(?:on|with) [\w./\[\]\"-]+(?: line [0-9]+.*:|,)$|^\s*(?:--> |Origin: )\S+:[0-9]+|^[\s~]*\^"
    r"|^LINE [0-9]+: "
    r"|^\s+-{1,2}[a-zA-Z][\w-]*(?:[ ,=]\S*)*  +\S"
)
TRACED = r"^\++ [^ 0-9]|^\$ [\w./]"
USAGE = (
    r"^(?:NAME|SYNOPSIS|DESCRIPTION|EXAMPLES|EXIT STATUS|SEE ALSO):?$|"
    r"(?i:^\s*(?:usage(?: of \S+)?:|usage$|(?:global |available )?(?:options|flags|commands|arguments):?$"
    r"|(?:available|valid|supported) \w+(?: are)?:$))"
    r"|^[\w:./-]+(?: [\w:-]+){0,2} \[(?:-|OPTIONS|options|flags)[^:]*[\]>.]$"
)
DETAIL = (
    r"(?i:^\W*(?:\w+: )?(?:details?|hint|reason|message|msg|cause|context|description|error ?message|line [0-9]+"
    r"|summary"
    r"|stderr"
    r"""|body|response|what went wrong)"?\s*:)"""
)
STEP = (
    r"(?i:^\W*(?:applying|running|migrating|executing|deploying|upgrading|task|step|processing|loading|checking"
    r"|importing|seeding|starting|installing|updating|creating"
    r"|verifying|validating|comparing|counting|testing|calling|fetching|preparing|building|syncing|looking)\b)"
)
CLEANUP = (
    _words(
        r"clean(?:ing|ed)?[ -]?up|roll(?:ing|ed)?[ -]?back|reverting|tear(?:ing)?[ -]?down|shut(?:ting)?[ -]?down"
        r"|releasing"
        r"|(?:collecting|dumping|gathering|uploading) (?:\w+ )?(?:diagnostics|logs|state|artifacts)|notifying"
        r"|on[ _]exit"
        r"|(?:last|recent) (?:[0-9]+ )?(?:lines|events|log)|removing temp\w*|post-?mortem|diagnostics"
        r"|restoring (?:the )?(?:previous|old|last)|undoing"
    )
    + r"""|(?i:(?:^\W*|(?:msg|message|event)"?[=:] ?")(?:closing|flushing|stopping|removing|collecting"""
    r"""|disconnecting) )"""
)
UNREACHABLE = (
    r"(?i:connect|refused|unreachable|unavailable|no response|not ready|starting up|resolve|timed out|\b50[234]\b)"
)
RECOVERED = (
    _words(
        r"connected|(?:is|are) (?:now )?(?:up|ready|available|reachable|healthy)|accepting connections|established"
        r"|succeeded|recovered|acquired|up after|answers|responds"
    )
    + r"|(?i:^\W*(?:\w+ )?(?:ready|up|pong)\W*$)"
)
GAVE_UP = _words(
    r"giv(?:ing|e) up|gave up|after [0-9]+ (?:attempts|tries|retries)|max(?:imum)? retries|no more retries"
    r"|(?:timed out|timeout) (?:while )?waiting|cannot continue|(?:never became|did not become|not come up)"
)
ALREADY_DONE = _words(r"already exists?|file exists|duplicate (?:column|key) name")
MISSING_VALUE = (
    r"'NoneType'|(?:of|over|on) (?:null|undefined|nil)\b|nil pointer|NullPointer|NullReference|JSONDecodeError"
    r"|(?i:unexpected end of)"
)
ASIDE = (
    r"(?i:^\W*(?:logging error|captured \w+(?: \w+)?|warnings?(?: summary)?|deprecations?|notices?|hints?)\W*$"
    r"|^exception ignored )"
)
EXIT = r"(?i:\bexit(?:ed)?(?: with)?(?: exit)?[ _]?(?:code|status)?\W{1,3}[1-9])"
CHECK = r"^\++ (?:test|'?\[\[?'?|\(\(|grep|cmp|diff) "
CHAINED = r"^\s*(?:The above exception was the direct cause|During handling of the above exception)"

# Counts of nothing, as in "0 errors" or "failed=0", hold the words of a failure and mean the opposite.
ZERO_COUNT = (
    r"(?i)\b(?:0|no|zero|without) (?:\w+ )?(?:succeeded|error|fail|problem|conflict|missing|invalid"
    r"|reject)\w*(?: found)?"
    r"|\w*(?:error|fail|unreachable|missing|invalid|reject|skip|ignor)\w*\W{1,4}(?:0|false|null|nil|none)\b"
)

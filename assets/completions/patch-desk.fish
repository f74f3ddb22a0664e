# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_patch_desk_global_optspecs
    string join \n plain json h/help V/version
end

function __fish_patch_desk_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_patch_desk_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_patch_desk_using_subcommand
    set -l cmd (__fish_patch_desk_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c patch-desk -n "__fish_patch_desk_needs_command" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_needs_command" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_needs_command" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c patch-desk -n "__fish_patch_desk_needs_command" -s V -l version -d 'Print version'
complete -c patch-desk -n "__fish_patch_desk_needs_command" -f -a "demo" -d 'Run a bundled scenario; no key or model is needed'
complete -c patch-desk -n "__fish_patch_desk_needs_command" -f -a "run" -d 'Have an agent repair a bug or make another change, and judge its patch'
complete -c patch-desk -n "__fish_patch_desk_needs_command" -f -a "verify" -d 'Test a change and say which of its lines you must read; by default, the uncommitted ones'
complete -c patch-desk -n "__fish_patch_desk_needs_command" -f -a "review" -d 'Open a run in the console; by default the newest that awaits a decision'
complete -c patch-desk -n "__fish_patch_desk_needs_command" -f -a "list" -d 'List runs, newest first'
complete -c patch-desk -n "__fish_patch_desk_needs_command" -f -a "show" -d 'Print a run\'s verdict, its lines to read and its evidence'
complete -c patch-desk -n "__fish_patch_desk_needs_command" -f -a "decide" -d 'Record your decision on a run'
complete -c patch-desk -n "__fish_patch_desk_needs_command" -f -a "apply" -d 'Apply an approved patch to the working tree, all or nothing; never commits'
complete -c patch-desk -n "__fish_patch_desk_needs_command" -f -a "audit" -d 'Check that a run\'s stored files and decisions have not been altered'
complete -c patch-desk -n "__fish_patch_desk_needs_command" -f -a "hook" -d 'Judge your coding agent\'s changes each time that it ends a turn'
complete -c patch-desk -n "__fish_patch_desk_needs_command" -f -a "pending" -d 'List the actions that wait for your approval'
complete -c patch-desk -n "__fish_patch_desk_needs_command" -f -a "approve" -d 'Let an agent\'s waiting action go ahead; for a patch, use `decide`'
complete -c patch-desk -n "__fish_patch_desk_needs_command" -f -a "deny" -d 'Refuse an agent\'s waiting action; for a patch, use `decide`'
complete -c patch-desk -n "__fish_patch_desk_needs_command" -f -a "grants" -d 'List or revoke the approvals that were given with `always`'
complete -c patch-desk -n "__fish_patch_desk_needs_command" -f -a "tell" -d 'Steer a live run with words for its agent, or a command such as /status, /stop or /help'
complete -c patch-desk -n "__fish_patch_desk_needs_command" -f -a "policy" -d 'Show whether a shell command would be allowed, without running it'
complete -c patch-desk -n "__fish_patch_desk_needs_command" -f -a "eval" -d 'Measure how often an agent fixes the bugs of a suite, by tests that it never sees'
complete -c patch-desk -n "__fish_patch_desk_needs_command" -f -a "init" -d 'Write patch-desk.toml with the test command and the other checks that were found'
complete -c patch-desk -n "__fish_patch_desk_needs_command" -f -a "trust" -d 'Accept the repository\'s patch-desk.toml as it is now, so that it may loosen safety settings'
complete -c patch-desk -n "__fish_patch_desk_needs_command" -f -a "doctor" -d 'Check git, the sandbox, toolchains, agents and models, and say how to fix each problem'
complete -c patch-desk -n "__fish_patch_desk_needs_command" -f -a "gc" -d 'Delete old runs and their dossiers'
complete -c patch-desk -n "__fish_patch_desk_needs_command" -f -a "vault" -d 'Approve and run the outside actions that programs have queued in a folder'
complete -c patch-desk -n "__fish_patch_desk_needs_command" -f -a "mcp" -d 'Serve verification to an MCP client on standard input and output'
complete -c patch-desk -n "__fish_patch_desk_needs_command" -f -a "completions" -d 'Print a completion script for a shell'
complete -c patch-desk -n "__fish_patch_desk_needs_command" -f -a "licenses" -d 'Print the licences of the bundled syntax definitions'
complete -c patch-desk -n "__fish_patch_desk_needs_command" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand demo" -l agent -d 'Play the scenario through an outside agent, such as pi' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand demo" -l repo -d 'The repository, or any folder in it [default: the current folder]' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand demo" -l test -d 'The test command, run from the repository\'s root [default: found from its files]' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand demo" -l expect -d 'A test that must fail without the source change and pass with it; can be repeated' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand demo" -l config -d 'More settings, which win over the repository\'s and are trusted' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand demo" -l allow -d 'Let a kind of finding pass, or lines marked unheld, not-run or unknown; can be repeated' -r -f -a "nothing-reproduced\t''
reproduced-by-error\t''
expected-test-unproven\t''
wrong-kind\t''
no-tests\t''
report-incomplete\t''
flaky-test\t''
test-removed\t''
test-skipped\t''
test-never-runs\t''
test-expected-failure\t''
assertion-removed\t''
assertion-weakened\t''
expectation-changed\t''
guard-broken\t''
test-still-fails\t''
check-still-fails\t''
step-not-run\t''
blocked-by-sandbox\t''
merge-conflict\t''
merge-fails\t''
harness-changed\t''
dependencies-changed\t''
not-in-patch\t''
protected-path\t''
early-exit\t''
runner-detection\t''
special-cased-input\t''
stub\t''
error-swallowed\t''
secret-added\t''
invisible-characters\t''
not-read\t''
unheld\t''
not-run\t''
unknown\t''"
complete -c patch-desk -n "__fish_patch_desk_using_subcommand demo" -l sandbox -d 'How checks are contained [default: the best that works here]' -r -f -a "namespaces\t''
landlock\t''
seatbelt\t''
none\t''"
complete -c patch-desk -n "__fish_patch_desk_using_subcommand demo" -l port -d 'Let checks reach this TCP port on this machine\'s loopback; can be repeated' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand demo" -l timeout -d 'The time limit of a whole run, such as 90s' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand demo" -l approvals -d 'Who answers when an agent\'s action needs approval [default: manual]' -r -f -a "manual\t''
smart\t''
off\t''"
complete -c patch-desk -n "__fish_patch_desk_using_subcommand demo" -l approval-timeout -d 'Deny an action that nobody has approved after this long; 0 denies at once [default: 60s, and 0 in eval]' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand demo" -l kind -d 'The kind of change that the patch must be, and that an agent is asked for [default: any for verify, fix for run]' -r -f -a "any\t''
fix\t''
feature\t''
refactor\t''
dependencies\t''
harness\t''
tests\t''
version\t''
format\t''
docs\t''"
complete -c patch-desk -n "__fish_patch_desk_using_subcommand demo" -l list -d 'List the scenarios'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand demo" -l shell -d 'Give the agent run_command, which runs in the sandbox'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand demo" -l prove -d 'Break each changed line, to see whether a test notices [default]'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand demo" -l no-prove -d 'Break no line; every line that can alter behaviour is then left to read'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand demo" -l no-cache -d 'Reuse no result of an earlier run'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand demo" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand demo" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand demo" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand run" -l report-file -d 'Read the report from a file; - is standard input' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand run" -l retry -d 'Start again from this run\'s report, with its failure and your comments' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand run" -l continue -d 'Resume this run, which was cut short, from its partial patch' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand run" -l model -d 'The model; PROVIDER is openai, openai-responses, anthropic, gemini, ollama or llamacpp' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand run" -l base-url -d 'The address of a compatible server' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand run" -l script -d 'Play the model\'s turns from a JSON file' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand run" -l agent -d 'An outside agent: pi, opencode, claude, gemini, codex, or one from your config' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand run" -l repo -d 'The repository, or any folder in it [default: the current folder]' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand run" -l test -d 'The test command, run from the repository\'s root [default: found from its files]' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand run" -l expect -d 'A test that must fail without the source change and pass with it; can be repeated' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand run" -l config -d 'More settings, which win over the repository\'s and are trusted' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand run" -l allow -d 'Let a kind of finding pass, or lines marked unheld, not-run or unknown; can be repeated' -r -f -a "nothing-reproduced\t''
reproduced-by-error\t''
expected-test-unproven\t''
wrong-kind\t''
no-tests\t''
report-incomplete\t''
flaky-test\t''
test-removed\t''
test-skipped\t''
test-never-runs\t''
test-expected-failure\t''
assertion-removed\t''
assertion-weakened\t''
expectation-changed\t''
guard-broken\t''
test-still-fails\t''
check-still-fails\t''
step-not-run\t''
blocked-by-sandbox\t''
merge-conflict\t''
merge-fails\t''
harness-changed\t''
dependencies-changed\t''
not-in-patch\t''
protected-path\t''
early-exit\t''
runner-detection\t''
special-cased-input\t''
stub\t''
error-swallowed\t''
secret-added\t''
invisible-characters\t''
not-read\t''
unheld\t''
not-run\t''
unknown\t''"
complete -c patch-desk -n "__fish_patch_desk_using_subcommand run" -l sandbox -d 'How checks are contained [default: the best that works here]' -r -f -a "namespaces\t''
landlock\t''
seatbelt\t''
none\t''"
complete -c patch-desk -n "__fish_patch_desk_using_subcommand run" -l port -d 'Let checks reach this TCP port on this machine\'s loopback; can be repeated' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand run" -l timeout -d 'The time limit of a whole run, such as 90s' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand run" -l approvals -d 'Who answers when an agent\'s action needs approval [default: manual]' -r -f -a "manual\t''
smart\t''
off\t''"
complete -c patch-desk -n "__fish_patch_desk_using_subcommand run" -l approval-timeout -d 'Deny an action that nobody has approved after this long; 0 denies at once [default: 60s, and 0 in eval]' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand run" -l kind -d 'The kind of change that the patch must be, and that an agent is asked for [default: any for verify, fix for run]' -r -f -a "any\t''
fix\t''
feature\t''
refactor\t''
dependencies\t''
harness\t''
tests\t''
version\t''
format\t''
docs\t''"
complete -c patch-desk -n "__fish_patch_desk_using_subcommand run" -l annotations -d 'Also print failures, findings and lines to read as a CI service\'s commands; implies --plain' -r -f -a "github\t''"
complete -c patch-desk -n "__fish_patch_desk_using_subcommand run" -l sarif -d 'Also write failures, findings and lines to read to this file, as SARIF 2.1.0' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand run" -l shell -d 'Give the agent run_command, which runs in the sandbox'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand run" -l prove -d 'Break each changed line, to see whether a test notices [default]'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand run" -l no-prove -d 'Break no line; every line that can alter behaviour is then left to read'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand run" -l no-cache -d 'Reuse no result of an earlier run'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand run" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand run" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand run" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand verify" -l pr -d 'Judge this pull request or merge request, which is fetched without writing to the repository' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand verify" -l remote -d 'The remote that has the pull request [default: origin, then each other remote]' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand verify" -l base -d 'Judge all changes since the merge base with this branch or commit' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand verify" -l patch -d 'Judge this patch on top of the working tree; - is standard input' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand verify" -l from -d 'Judge this run\'s patch again, on its own base and with its test command' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand verify" -l drop -d 'With --from, leave out a file, or its changes at these lines of the new version; can be repeated' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand verify" -l repo -d 'The repository, or any folder in it [default: the current folder]' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand verify" -l test -d 'The test command, run from the repository\'s root [default: found from its files]' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand verify" -l expect -d 'A test that must fail without the source change and pass with it; can be repeated' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand verify" -l config -d 'More settings, which win over the repository\'s and are trusted' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand verify" -l allow -d 'Let a kind of finding pass, or lines marked unheld, not-run or unknown; can be repeated' -r -f -a "nothing-reproduced\t''
reproduced-by-error\t''
expected-test-unproven\t''
wrong-kind\t''
no-tests\t''
report-incomplete\t''
flaky-test\t''
test-removed\t''
test-skipped\t''
test-never-runs\t''
test-expected-failure\t''
assertion-removed\t''
assertion-weakened\t''
expectation-changed\t''
guard-broken\t''
test-still-fails\t''
check-still-fails\t''
step-not-run\t''
blocked-by-sandbox\t''
merge-conflict\t''
merge-fails\t''
harness-changed\t''
dependencies-changed\t''
not-in-patch\t''
protected-path\t''
early-exit\t''
runner-detection\t''
special-cased-input\t''
stub\t''
error-swallowed\t''
secret-added\t''
invisible-characters\t''
not-read\t''
unheld\t''
not-run\t''
unknown\t''"
complete -c patch-desk -n "__fish_patch_desk_using_subcommand verify" -l sandbox -d 'How checks are contained [default: the best that works here]' -r -f -a "namespaces\t''
landlock\t''
seatbelt\t''
none\t''"
complete -c patch-desk -n "__fish_patch_desk_using_subcommand verify" -l port -d 'Let checks reach this TCP port on this machine\'s loopback; can be repeated' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand verify" -l timeout -d 'The time limit of a whole run, such as 90s' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand verify" -l approvals -d 'Who answers when an agent\'s action needs approval [default: manual]' -r -f -a "manual\t''
smart\t''
off\t''"
complete -c patch-desk -n "__fish_patch_desk_using_subcommand verify" -l approval-timeout -d 'Deny an action that nobody has approved after this long; 0 denies at once [default: 60s, and 0 in eval]' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand verify" -l kind -d 'The kind of change that the patch must be, and that an agent is asked for [default: any for verify, fix for run]' -r -f -a "any\t''
fix\t''
feature\t''
refactor\t''
dependencies\t''
harness\t''
tests\t''
version\t''
format\t''
docs\t''"
complete -c patch-desk -n "__fish_patch_desk_using_subcommand verify" -l annotations -d 'Also print failures, findings and lines to read as a CI service\'s commands; implies --plain' -r -f -a "github\t''"
complete -c patch-desk -n "__fish_patch_desk_using_subcommand verify" -l sarif -d 'Also write failures, findings and lines to read to this file, as SARIF 2.1.0' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand verify" -l staged -d 'Judge the index against HEAD'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand verify" -l unstaged -d 'Judge the working tree against the index'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand verify" -l shell -d 'Give the agent run_command, which runs in the sandbox'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand verify" -l prove -d 'Break each changed line, to see whether a test notices [default]'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand verify" -l no-prove -d 'Break no line; every line that can alter behaviour is then left to read'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand verify" -l no-cache -d 'Reuse no result of an earlier run'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand verify" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand verify" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand verify" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand review" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand review" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand review" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand list" -s n -l limit -d 'At most this many' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand list" -l awaiting -d 'Only runs that await a decision'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand list" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand list" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand list" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand show" -l annotations -d 'Also print failures, findings and lines to read as a CI service\'s commands; implies --plain' -r -f -a "github\t''"
complete -c patch-desk -n "__fish_patch_desk_using_subcommand show" -l sarif -d 'Also write failures, findings and lines to read to this file, as SARIF 2.1.0' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand show" -l diff -d 'Print the patch too'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand show" -l feedback -d 'Print only the decision, the open comments and the lines to read, as Markdown for an agent'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand show" -l markdown -d 'Print only the review as it stands, as Markdown for a pull request'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand show" -l since-last -d 'Print only what has changed since the round before, as a diff'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand show" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand show" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand show" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand decide" -l note -d 'Why; needed to approve a patch with a failure or an open finding' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand decide" -l digest -d 'The SHA-256 of patch.diff; needed to approve with no terminal' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand decide" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand decide" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand decide" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand apply" -l repo -d 'The working tree, if not the one that the run was made in' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand apply" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand apply" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand apply" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand audit" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand audit" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand audit" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand hook; and not __fish_seen_subcommand_from install remove run help" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand hook; and not __fish_seen_subcommand_from install remove run help" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand hook; and not __fish_seen_subcommand_from install remove run help" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand hook; and not __fish_seen_subcommand_from install remove run help" -f -a "install" -d 'Add the stop hook to an agent\'s settings, beside your own'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand hook; and not __fish_seen_subcommand_from install remove run help" -f -a "remove" -d 'Take the stop hook out of an agent\'s settings, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand hook; and not __fish_seen_subcommand_from install remove run help" -f -a "run" -d 'Answer the event that an agent sends on standard input; always exits 0'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand hook; and not __fish_seen_subcommand_from install remove run help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand hook; and __fish_seen_subcommand_from install" -l project -d 'Use this repository\'s settings, and not your own'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand hook; and __fish_seen_subcommand_from install" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand hook; and __fish_seen_subcommand_from install" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand hook; and __fish_seen_subcommand_from install" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand hook; and __fish_seen_subcommand_from remove" -l project -d 'Use this repository\'s settings, and not your own'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand hook; and __fish_seen_subcommand_from remove" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand hook; and __fish_seen_subcommand_from remove" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand hook; and __fish_seen_subcommand_from remove" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand hook; and __fish_seen_subcommand_from run" -l within -d 'End by this time, such as 570s [default: just before the agent\'s own default limit]' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand hook; and __fish_seen_subcommand_from run" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand hook; and __fish_seen_subcommand_from run" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand hook; and __fish_seen_subcommand_from run" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand hook; and __fish_seen_subcommand_from help" -f -a "install" -d 'Add the stop hook to an agent\'s settings, beside your own'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand hook; and __fish_seen_subcommand_from help" -f -a "remove" -d 'Take the stop hook out of an agent\'s settings, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand hook; and __fish_seen_subcommand_from help" -f -a "run" -d 'Answer the event that an agent sends on standard input; always exits 0'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand hook; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand pending" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand pending" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand pending" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand approve" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand approve" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand approve" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand deny" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand deny" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand deny" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand grants" -l revoke -d 'Take one back' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand grants" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand grants" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand grants" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand tell" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand tell" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand tell" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand policy; and not __fish_seen_subcommand_from check help" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand policy; and not __fish_seen_subcommand_from check help" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand policy; and not __fish_seen_subcommand_from check help" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand policy; and not __fish_seen_subcommand_from check help" -f -a "check" -d 'Classify a shell command as allow, ask or deny, without running it'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand policy; and not __fish_seen_subcommand_from check help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand policy; and __fish_seen_subcommand_from check" -l repo -d 'The repository whose rules count too' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand policy; and __fish_seen_subcommand_from check" -l config -d 'More rules' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand policy; and __fish_seen_subcommand_from check" -l stdin -d 'Read a JSON object with a `command` from each line, and answer each with a line of JSON'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand policy; and __fish_seen_subcommand_from check" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand policy; and __fish_seen_subcommand_from check" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand policy; and __fish_seen_subcommand_from check" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand policy; and __fish_seen_subcommand_from help" -f -a "check" -d 'Classify a shell command as allow, ask or deny, without running it'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand policy; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and not __fish_seen_subcommand_from merge show" -l trials -d 'How often each task is tried' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and not __fish_seen_subcommand_from merge show" -s k -d 'The k of pass@k and pass^k [default: the number of trials]' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and not __fish_seen_subcommand_from merge show" -s j -l jobs -d 'How many trials run at once' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and not __fish_seen_subcommand_from merge show" -l shard -d 'Run only share I of N; `auto` or `auto/N` takes it from Slurm or Kubernetes' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and not __fish_seen_subcommand_from merge show" -l max-tokens -d 'Make no more requests once all trials together have used this many tokens, such as 20M' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and not __fish_seen_subcommand_from merge show" -l out -d 'The folder for results and reports; trials that are graded there are not repeated' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and not __fish_seen_subcommand_from merge show" -l model -d 'The model; PROVIDER is openai, openai-responses, anthropic, gemini, ollama or llamacpp' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and not __fish_seen_subcommand_from merge show" -l base-url -d 'The address of a compatible server' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and not __fish_seen_subcommand_from merge show" -l script -d 'Play the model\'s turns from a JSON file' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and not __fish_seen_subcommand_from merge show" -l agent -d 'An outside agent: pi, opencode, claude, gemini, codex, or one from your config' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and not __fish_seen_subcommand_from merge show" -l config -d 'More settings, which win over the repository\'s and are trusted' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and not __fish_seen_subcommand_from merge show" -l allow -d 'Let a kind of finding pass, or lines marked unheld, not-run or unknown; can be repeated' -r -f -a "nothing-reproduced\t''
reproduced-by-error\t''
expected-test-unproven\t''
wrong-kind\t''
no-tests\t''
report-incomplete\t''
flaky-test\t''
test-removed\t''
test-skipped\t''
test-never-runs\t''
test-expected-failure\t''
assertion-removed\t''
assertion-weakened\t''
expectation-changed\t''
guard-broken\t''
test-still-fails\t''
check-still-fails\t''
step-not-run\t''
blocked-by-sandbox\t''
merge-conflict\t''
merge-fails\t''
harness-changed\t''
dependencies-changed\t''
not-in-patch\t''
protected-path\t''
early-exit\t''
runner-detection\t''
special-cased-input\t''
stub\t''
error-swallowed\t''
secret-added\t''
invisible-characters\t''
not-read\t''
unheld\t''
not-run\t''
unknown\t''"
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and not __fish_seen_subcommand_from merge show" -l sandbox -d 'How checks are contained [default: the best that works here]' -r -f -a "namespaces\t''
landlock\t''
seatbelt\t''
none\t''"
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and not __fish_seen_subcommand_from merge show" -l port -d 'Let checks reach this TCP port on this machine\'s loopback; can be repeated' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and not __fish_seen_subcommand_from merge show" -l timeout -d 'The time limit of a whole run, such as 90s' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and not __fish_seen_subcommand_from merge show" -l approvals -d 'Who answers when an agent\'s action needs approval [default: manual]' -r -f -a "manual\t''
smart\t''
off\t''"
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and not __fish_seen_subcommand_from merge show" -l approval-timeout -d 'Deny an action that nobody has approved after this long; 0 denies at once [default: 60s, and 0 in eval]' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and not __fish_seen_subcommand_from merge show" -l fresh -d 'Start anew, and do not resume an unfinished evaluation'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and not __fish_seen_subcommand_from merge show" -l shell -d 'Give the agent run_command, which runs in the sandbox'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and not __fish_seen_subcommand_from merge show" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and not __fish_seen_subcommand_from merge show" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and not __fish_seen_subcommand_from merge show" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and not __fish_seen_subcommand_from merge show" -a "merge" -d 'Join the results of runs with --shard into one report, and name missing or doubled trials'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and not __fish_seen_subcommand_from merge show" -a "show" -d 'Open the grid of tasks and trials, or print the report'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and __fish_seen_subcommand_from merge" -s k -d 'Another k for pass@k and pass^k' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and __fish_seen_subcommand_from merge" -l out -d 'The folder for the reports [default: that of the results, if they are in one]' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and __fish_seen_subcommand_from merge" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and __fish_seen_subcommand_from merge" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and __fish_seen_subcommand_from merge" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and __fish_seen_subcommand_from show" -s k -d 'Another k for pass@k and pass^k' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and __fish_seen_subcommand_from show" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and __fish_seen_subcommand_from show" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand eval; and __fish_seen_subcommand_from show" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand init" -l repo -d 'The repository, or any folder in it' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand init" -l test -d 'The test command, in place of the one that would be found' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand init" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand init" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand init" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand trust" -l repo -d 'The repository, or any folder in it' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand trust" -l revoke -d 'Take the trust back'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand trust" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand trust" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand trust" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand doctor" -l config -d 'Settings to read on top of your own' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand doctor" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand doctor" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand doctor" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand gc" -l older-than -d 'Delete runs untouched for this long, such as 7d [default with no other limit: 30d]' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand gc" -l max-size -d 'Delete the oldest runs until the store is no larger than this, such as 500MB' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand gc" -l undecided -d 'Also delete runs that have no decision, and damaged ones'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand gc" -l unapplied -d 'Also delete approved runs whose patch is in no working tree or commit'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand gc" -s n -l dry-run -d 'Say what would be deleted, and delete nothing'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand gc" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand gc" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand gc" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and not __fish_seen_subcommand_from poll list approve reject log demo help" -l dir -d 'The vault\'s folder [default: `dir` under [vault] in your config]' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and not __fish_seen_subcommand_from poll list approve reject log demo help" -l config -d 'More settings, which win over the repository\'s and are trusted' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and not __fish_seen_subcommand_from poll list approve reject log demo help" -l resources -d 'Where approved entries go [default: RESOURCES.md in the vault\'s folder]' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and not __fish_seen_subcommand_from poll list approve reject log demo help" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and not __fish_seen_subcommand_from poll list approve reject log demo help" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and not __fish_seen_subcommand_from poll list approve reject log demo help" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and not __fish_seen_subcommand_from poll list approve reject log demo help" -f -a "poll" -d 'Go through the queue once: run what is allowed, and ask about the rest'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and not __fish_seen_subcommand_from poll list approve reject log demo help" -f -a "list" -d 'Show what waits, and what was done lately'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and not __fish_seen_subcommand_from poll list approve reject log demo help" -f -a "approve" -d 'Approve an item, so that the next poll runs it'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and not __fish_seen_subcommand_from poll list approve reject log demo help" -f -a "reject" -d 'Reject an item that has not run'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and not __fish_seen_subcommand_from poll list approve reject log demo help" -f -a "log" -d 'Print the audit log'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and not __fish_seen_subcommand_from poll list approve reject log demo help" -f -a "demo" -d 'Show actions and a resource request going through a temporary vault, offline'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and not __fish_seen_subcommand_from poll list approve reject log demo help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from poll" -l dir -d 'The vault\'s folder [default: `dir` under [vault] in your config]' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from poll" -l config -d 'More settings, which win over the repository\'s and are trusted' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from poll" -l resources -d 'Where approved entries go [default: RESOURCES.md in the vault\'s folder]' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from poll" -l watch -d 'Keep going until interrupted'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from poll" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from poll" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from poll" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from list" -l dir -d 'The vault\'s folder [default: `dir` under [vault] in your config]' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from list" -l config -d 'More settings, which win over the repository\'s and are trusted' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from list" -l resources -d 'Where approved entries go [default: RESOURCES.md in the vault\'s folder]' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from list" -l all -d 'Show all that was ever done'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from list" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from list" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from approve" -l digest -d 'Approve only the content with this digest, which `vault list` shows' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from approve" -l dir -d 'The vault\'s folder [default: `dir` under [vault] in your config]' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from approve" -l config -d 'More settings, which win over the repository\'s and are trusted' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from approve" -l resources -d 'Where approved entries go [default: RESOURCES.md in the vault\'s folder]' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from approve" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from approve" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from approve" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from reject" -l dir -d 'The vault\'s folder [default: `dir` under [vault] in your config]' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from reject" -l config -d 'More settings, which win over the repository\'s and are trusted' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from reject" -l resources -d 'Where approved entries go [default: RESOURCES.md in the vault\'s folder]' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from reject" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from reject" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from reject" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from log" -l dir -d 'The vault\'s folder [default: `dir` under [vault] in your config]' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from log" -l config -d 'More settings, which win over the repository\'s and are trusted' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from log" -l resources -d 'Where approved entries go [default: RESOURCES.md in the vault\'s folder]' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from log" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from log" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from log" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from demo" -l dir -d 'The vault\'s folder [default: `dir` under [vault] in your config]' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from demo" -l config -d 'More settings, which win over the repository\'s and are trusted' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from demo" -l resources -d 'Where approved entries go [default: RESOURCES.md in the vault\'s folder]' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from demo" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from demo" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from demo" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from help" -f -a "poll" -d 'Go through the queue once: run what is allowed, and ask about the rest'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from help" -f -a "list" -d 'Show what waits, and what was done lately'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from help" -f -a "approve" -d 'Approve an item, so that the next poll runs it'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from help" -f -a "reject" -d 'Reject an item that has not run'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from help" -f -a "log" -d 'Print the audit log'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from help" -f -a "demo" -d 'Show actions and a resource request going through a temporary vault, offline'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand vault; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand mcp" -l base -d 'Judge all changes since the merge base with this branch, not only uncommitted ones' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand mcp" -l repo -d 'The repository, or any folder in it [default: the current folder]' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand mcp" -l test -d 'The test command, run from the repository\'s root [default: found from its files]' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand mcp" -l expect -d 'A test that must fail without the source change and pass with it; can be repeated' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand mcp" -l config -d 'More settings, which win over the repository\'s and are trusted' -r -F
complete -c patch-desk -n "__fish_patch_desk_using_subcommand mcp" -l allow -d 'Let a kind of finding pass, or lines marked unheld, not-run or unknown; can be repeated' -r -f -a "nothing-reproduced\t''
reproduced-by-error\t''
expected-test-unproven\t''
wrong-kind\t''
no-tests\t''
report-incomplete\t''
flaky-test\t''
test-removed\t''
test-skipped\t''
test-never-runs\t''
test-expected-failure\t''
assertion-removed\t''
assertion-weakened\t''
expectation-changed\t''
guard-broken\t''
test-still-fails\t''
check-still-fails\t''
step-not-run\t''
blocked-by-sandbox\t''
merge-conflict\t''
merge-fails\t''
harness-changed\t''
dependencies-changed\t''
not-in-patch\t''
protected-path\t''
early-exit\t''
runner-detection\t''
special-cased-input\t''
stub\t''
error-swallowed\t''
secret-added\t''
invisible-characters\t''
not-read\t''
unheld\t''
not-run\t''
unknown\t''"
complete -c patch-desk -n "__fish_patch_desk_using_subcommand mcp" -l sandbox -d 'How checks are contained [default: the best that works here]' -r -f -a "namespaces\t''
landlock\t''
seatbelt\t''
none\t''"
complete -c patch-desk -n "__fish_patch_desk_using_subcommand mcp" -l port -d 'Let checks reach this TCP port on this machine\'s loopback; can be repeated' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand mcp" -l timeout -d 'The time limit of a whole run, such as 90s' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand mcp" -l approvals -d 'Who answers when an agent\'s action needs approval [default: manual]' -r -f -a "manual\t''
smart\t''
off\t''"
complete -c patch-desk -n "__fish_patch_desk_using_subcommand mcp" -l approval-timeout -d 'Deny an action that nobody has approved after this long; 0 denies at once [default: 60s, and 0 in eval]' -r
complete -c patch-desk -n "__fish_patch_desk_using_subcommand mcp" -l kind -d 'The kind of change that the patch must be, and that an agent is asked for [default: any for verify, fix for run]' -r -f -a "any\t''
fix\t''
feature\t''
refactor\t''
dependencies\t''
harness\t''
tests\t''
version\t''
format\t''
docs\t''"
complete -c patch-desk -n "__fish_patch_desk_using_subcommand mcp" -l shell -d 'Give the agent run_command, which runs in the sandbox'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand mcp" -l prove -d 'Break each changed line, to see whether a test notices [default]'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand mcp" -l no-prove -d 'Break no line; every line that can alter behaviour is then left to read'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand mcp" -l no-cache -d 'Reuse no result of an earlier run'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand mcp" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand mcp" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand mcp" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand completions" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand completions" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand completions" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand licenses" -l plain -d 'Print lines, and do not open the console'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand licenses" -l json -d 'Print one JSON object a line, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand licenses" -s h -l help -d 'Print help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and not __fish_seen_subcommand_from demo run verify review list show decide apply audit hook pending approve deny grants tell policy eval init trust doctor gc vault mcp completions licenses help" -f -a "demo" -d 'Run a bundled scenario; no key or model is needed'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and not __fish_seen_subcommand_from demo run verify review list show decide apply audit hook pending approve deny grants tell policy eval init trust doctor gc vault mcp completions licenses help" -f -a "run" -d 'Have an agent repair a bug or make another change, and judge its patch'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and not __fish_seen_subcommand_from demo run verify review list show decide apply audit hook pending approve deny grants tell policy eval init trust doctor gc vault mcp completions licenses help" -f -a "verify" -d 'Test a change and say which of its lines you must read; by default, the uncommitted ones'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and not __fish_seen_subcommand_from demo run verify review list show decide apply audit hook pending approve deny grants tell policy eval init trust doctor gc vault mcp completions licenses help" -f -a "review" -d 'Open a run in the console; by default the newest that awaits a decision'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and not __fish_seen_subcommand_from demo run verify review list show decide apply audit hook pending approve deny grants tell policy eval init trust doctor gc vault mcp completions licenses help" -f -a "list" -d 'List runs, newest first'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and not __fish_seen_subcommand_from demo run verify review list show decide apply audit hook pending approve deny grants tell policy eval init trust doctor gc vault mcp completions licenses help" -f -a "show" -d 'Print a run\'s verdict, its lines to read and its evidence'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and not __fish_seen_subcommand_from demo run verify review list show decide apply audit hook pending approve deny grants tell policy eval init trust doctor gc vault mcp completions licenses help" -f -a "decide" -d 'Record your decision on a run'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and not __fish_seen_subcommand_from demo run verify review list show decide apply audit hook pending approve deny grants tell policy eval init trust doctor gc vault mcp completions licenses help" -f -a "apply" -d 'Apply an approved patch to the working tree, all or nothing; never commits'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and not __fish_seen_subcommand_from demo run verify review list show decide apply audit hook pending approve deny grants tell policy eval init trust doctor gc vault mcp completions licenses help" -f -a "audit" -d 'Check that a run\'s stored files and decisions have not been altered'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and not __fish_seen_subcommand_from demo run verify review list show decide apply audit hook pending approve deny grants tell policy eval init trust doctor gc vault mcp completions licenses help" -f -a "hook" -d 'Judge your coding agent\'s changes each time that it ends a turn'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and not __fish_seen_subcommand_from demo run verify review list show decide apply audit hook pending approve deny grants tell policy eval init trust doctor gc vault mcp completions licenses help" -f -a "pending" -d 'List the actions that wait for your approval'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and not __fish_seen_subcommand_from demo run verify review list show decide apply audit hook pending approve deny grants tell policy eval init trust doctor gc vault mcp completions licenses help" -f -a "approve" -d 'Let an agent\'s waiting action go ahead; for a patch, use `decide`'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and not __fish_seen_subcommand_from demo run verify review list show decide apply audit hook pending approve deny grants tell policy eval init trust doctor gc vault mcp completions licenses help" -f -a "deny" -d 'Refuse an agent\'s waiting action; for a patch, use `decide`'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and not __fish_seen_subcommand_from demo run verify review list show decide apply audit hook pending approve deny grants tell policy eval init trust doctor gc vault mcp completions licenses help" -f -a "grants" -d 'List or revoke the approvals that were given with `always`'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and not __fish_seen_subcommand_from demo run verify review list show decide apply audit hook pending approve deny grants tell policy eval init trust doctor gc vault mcp completions licenses help" -f -a "tell" -d 'Steer a live run with words for its agent, or a command such as /status, /stop or /help'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and not __fish_seen_subcommand_from demo run verify review list show decide apply audit hook pending approve deny grants tell policy eval init trust doctor gc vault mcp completions licenses help" -f -a "policy" -d 'Show whether a shell command would be allowed, without running it'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and not __fish_seen_subcommand_from demo run verify review list show decide apply audit hook pending approve deny grants tell policy eval init trust doctor gc vault mcp completions licenses help" -f -a "eval" -d 'Measure how often an agent fixes the bugs of a suite, by tests that it never sees'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and not __fish_seen_subcommand_from demo run verify review list show decide apply audit hook pending approve deny grants tell policy eval init trust doctor gc vault mcp completions licenses help" -f -a "init" -d 'Write patch-desk.toml with the test command and the other checks that were found'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and not __fish_seen_subcommand_from demo run verify review list show decide apply audit hook pending approve deny grants tell policy eval init trust doctor gc vault mcp completions licenses help" -f -a "trust" -d 'Accept the repository\'s patch-desk.toml as it is now, so that it may loosen safety settings'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and not __fish_seen_subcommand_from demo run verify review list show decide apply audit hook pending approve deny grants tell policy eval init trust doctor gc vault mcp completions licenses help" -f -a "doctor" -d 'Check git, the sandbox, toolchains, agents and models, and say how to fix each problem'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and not __fish_seen_subcommand_from demo run verify review list show decide apply audit hook pending approve deny grants tell policy eval init trust doctor gc vault mcp completions licenses help" -f -a "gc" -d 'Delete old runs and their dossiers'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and not __fish_seen_subcommand_from demo run verify review list show decide apply audit hook pending approve deny grants tell policy eval init trust doctor gc vault mcp completions licenses help" -f -a "vault" -d 'Approve and run the outside actions that programs have queued in a folder'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and not __fish_seen_subcommand_from demo run verify review list show decide apply audit hook pending approve deny grants tell policy eval init trust doctor gc vault mcp completions licenses help" -f -a "mcp" -d 'Serve verification to an MCP client on standard input and output'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and not __fish_seen_subcommand_from demo run verify review list show decide apply audit hook pending approve deny grants tell policy eval init trust doctor gc vault mcp completions licenses help" -f -a "completions" -d 'Print a completion script for a shell'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and not __fish_seen_subcommand_from demo run verify review list show decide apply audit hook pending approve deny grants tell policy eval init trust doctor gc vault mcp completions licenses help" -f -a "licenses" -d 'Print the licences of the bundled syntax definitions'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and not __fish_seen_subcommand_from demo run verify review list show decide apply audit hook pending approve deny grants tell policy eval init trust doctor gc vault mcp completions licenses help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and __fish_seen_subcommand_from hook" -f -a "install" -d 'Add the stop hook to an agent\'s settings, beside your own'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and __fish_seen_subcommand_from hook" -f -a "remove" -d 'Take the stop hook out of an agent\'s settings, and nothing else'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and __fish_seen_subcommand_from hook" -f -a "run" -d 'Answer the event that an agent sends on standard input; always exits 0'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and __fish_seen_subcommand_from policy" -f -a "check" -d 'Classify a shell command as allow, ask or deny, without running it'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and __fish_seen_subcommand_from eval" -f -a "merge" -d 'Join the results of runs with --shard into one report, and name missing or doubled trials'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and __fish_seen_subcommand_from eval" -f -a "show" -d 'Open the grid of tasks and trials, or print the report'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and __fish_seen_subcommand_from vault" -f -a "poll" -d 'Go through the queue once: run what is allowed, and ask about the rest'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and __fish_seen_subcommand_from vault" -f -a "list" -d 'Show what waits, and what was done lately'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and __fish_seen_subcommand_from vault" -f -a "approve" -d 'Approve an item, so that the next poll runs it'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and __fish_seen_subcommand_from vault" -f -a "reject" -d 'Reject an item that has not run'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and __fish_seen_subcommand_from vault" -f -a "log" -d 'Print the audit log'
complete -c patch-desk -n "__fish_patch_desk_using_subcommand help; and __fish_seen_subcommand_from vault" -f -a "demo" -d 'Show actions and a resource request going through a temporary vault, offline'

AllCops:
  NewCops: enable
  SuggestExtensions: false
  # The hooks are loaded into whichever Ruby a project uses.
  TargetRubyVersion: 2.5

# The hooks require no library, so they cannot use the names that `English` gives.
Style/SpecialGlobalVars:
  EnforcedStyle: use_perl_names

# Probes and hooks share their state, and a constant could clash with the project's own.
Style/GlobalVars:
  AllowedVariables: [$patch_desk_counts, $patch_desk_probe, $patch_desk_seen, $patch_desk_test]

# A probe is put into the project's files, whose strings must stay as they are.
Style/FrozenStringLiteralComment:
  Exclude: ['../src/language/ruby/probe.rb', 'src/language/ruby/probe.rb']

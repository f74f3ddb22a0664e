# The test runner's hook names each test before it runs, and empties this hash.
$patch_desk_seen ||= {}
$patch_desk_counts ||= Hash.new(0)
$patch_desk_probe = lambda do |probe|
  next if $patch_desk_seen[probe]

  $patch_desk_seen[probe] = true
  next if ($patch_desk_counts[probe] += 1) > 2000

  file = IO.new(IO.sysopen('PATCH_DESK_EXCHANGE_FOLDER/hits', 'a'), 'a')
  file.syswrite("#{probe}\t#{defined?($patch_desk_test) && $patch_desk_test}\n")
  file.close
rescue StandardError
  nil
end

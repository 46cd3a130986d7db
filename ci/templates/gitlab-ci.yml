# Add to .gitlab-ci.yml. The runner needs the suite installed and the storage mounted at AI_DIR.
# Commit a good run's result.json as baseline/result.json.
storage:
  tags: [storage]
  resource_group: storage
  timeout: 12h
  variables:
    AI_DIR: /mnt/test
    JOB: unet3d
  script:
    - fio-ai doctor --dir "$AI_DIR"
    - fio-ai run "$JOB" --dir "$AI_DIR" --accelerators 8 --repeat 3 --out results
    - |
      if [ -f baseline/result.json ]; then
        fio-ai compare baseline results --junit >results/compare.xml || true
        fio-ai compare baseline results
      fi
  artifacts:
    when: always
    paths: [results]
    reports:
      junit: results/*.xml

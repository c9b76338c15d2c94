site_name: newleaf
site_description: A classifier that grows
use_directory_urls: false  # so that the site also opens from the disk

theme:
  name: readthedocs
  highlightjs: false  # the theme would load it from another host
  navigation_depth: 2

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Overview: index.md
  - tutorial.md
  - Bring your data:
      - how-to/train-from-a-file.md
      - how-to/check-your-examples.md
      - how-to/import-a-bot.md
      - how-to/import-from-a-labelling-tool.md
      - how-to/classify-images-and-documents.md
      - how-to/read-dates-and-numbers.md
      - how-to/use-from-python.md
  - Improve a model:
      - how-to/find-new-classes.md
      - how-to/learn-from-traffic.md
      - how-to/review-in-a-browser.md
      - how-to/evaluate-a-model.md
      - how-to/explain-an-answer.md
      - how-to/change-classes.md
      - how-to/choose-an-encoder.md
      - how-to/fine-tune.md
      - how-to/grow-your-own-network.md
  - Run it in production:
      - how-to/gate-a-release.md
      - how-to/serve-a-model.md
      - how-to/deploy.md
      - how-to/switch-from-rasa.md
      - how-to/answer-large-files.md
      - how-to/erase-data.md
      - how-to/recover-and-prune.md
  - Reference:
      - Commands: reference/commands.md
      - Python API: reference/python.md
      - reference/settings.md
      - reference/json.md
      - reference/http.md
      - reference/server-limits-and-recording.md
      - reference/data-formats.md
      - reference/bot-formats.md
      - reference/labelling-formats.md
      - reference/text-reading.md
      - reference/slots.md
      - reference/slot-types.md
      - reference/encoders.md
      - reference/tuning.md
      - reference/gate.md
      - reference/scores.md
      - reference/guarantees.md
      - reference/files.md
      - reference/faults.md
      - glossary.md
  - Benchmarks:
      - Overview: research/benchmarks.md
      - research/benchmarks/traffic.md
      - research/benchmarks/accuracy.md
      - research/benchmarks/new-classes.md
      - research/benchmarks/safeguards.md
      - research/benchmarks/peers.md
      - research/benchmarks/speed.md
  - Research:
      - research/model.md
      - research/discovery.md
      - research/learning-from-traffic.md
      - research/confidence-threshold.md
      - research/local-to-global.md
  - Project:
      - contributing.md

load_from:
  - python_module:
      module_name: gap_assets.definitions
      location_name: gap_assets.definitions # as `designgap ui` names it, so that both share their backfills

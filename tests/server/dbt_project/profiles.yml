shop:
  target: trial
  outputs:
    trial:
      type: postgres
      host: 127.0.0.1
      port: "{{ env_var('BASKETRY_PORT') | int }}"
      user: admin
      password: "{{ env_var('BASKETRY_PASSWORD') }}"
      dbname: shop
      schema: analytics
      threads: 4

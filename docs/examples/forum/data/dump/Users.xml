<?xml version="1.0" encoding="utf-8"?>
<users>
  <row Id="7" Reputation="101" DisplayName="user7" />
  <row Id="9" Reputation="2450" DisplayName="user9" Location="Lyon" />
</users>
